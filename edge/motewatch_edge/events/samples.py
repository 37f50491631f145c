"""Lossless crops of what the detector saw along a track, so that a verdict on the event can be trained on."""

import math

import cv2
import numpy as np

from motewatch_edge.detection.detections import Detection, Detections
from motewatch_edge.stacks.planes import within
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stack
from motewatch_proto.v1.records_pb2 import Box, StackCrop, StackCrops

SIDE_PX = 64
MAX_CROPS = 6
MAX_BYTES = 128 * 2**10

_MAX_OTHERS = 16


class Sampler:
    """Keeps a few moments, spread over the track however long it grows."""

    def __init__(self, spec: StackSpec) -> None:
        self.crops = StackCrops(stack=spec.model_dump_json())
        self._interval_s, self._last_s = 0.3, -math.inf

    def see(self, stack: Stack, found: Detection, everything: Detections) -> None:
        if stack.frame.time_s - self._last_s < self._interval_s:
            return
        self._last_s, kept = stack.frame.time_s, self.crops.crops
        kept.append(_crop(stack, found, everything))
        if len(kept) > MAX_CROPS or (len(kept) > 1 and self.crops.ByteSize() > MAX_BYTES):
            del kept[1::2]
            self._interval_s *= 2


def _crop(stack: Stack, found: Detection, everything: Detections) -> StackCrop:
    box = np.array(found.xyxy)
    centre_xy = (box[:2] + box[2:]) / 2
    corner_xy = np.rint(centre_xy).astype(int) - SIDE_PX // 2
    # Past the picture's edge its last pixels repeat, as they do for the network.
    columns, rows = (
        np.arange(first, first + SIDE_PX).clip(0, side - 1)
        for first, side in zip(corner_xy, stack.frame.size_wh, strict=True)
    )
    parts = within(stack.planes, np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    planes = np.hstack([part[rows[:, None] - rows[0], columns - columns[0]] for part in parts])
    near = (np.abs(everything.centre_xy - centre_xy) < (SIDE_PX + everything.size_wh) / 2).all(axis=1)
    others = everything.xyxy[near & (everything.track_id != found.track_id)][:_MAX_OTHERS]
    boxes = (np.vstack([box, others]) - np.tile(corner_xy, 2)).tolist()
    return StackCrop(
        png=cv2.imencode(".png", planes)[1].tobytes(),
        boxes=[Box(left=left, top=top, right=right, bottom=bottom) for left, top, right, bottom in boxes],
    )
