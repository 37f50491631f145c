"""Models that motewatch exported, which describe themselves."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np
from onnxruntime import InferenceSession

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.metadata import FORMAT_VERSION, METADATA_KEY, ModelMetadata
from motewatch_edge.detection.tiles import Run

_OVERLAP_PX = 128  # More than the network sees round a point, so a tile's core comes out as the whole frame's would.


class NativeNetwork:
    def __init__(self, session: InferenceSession) -> None:
        text = session.get_modelmeta().custom_metadata_map[METADATA_KEY]
        if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"its format, {version}, is newer than this release. Upgrade motewatch")
        self.metadata = ModelMetadata.model_validate_json(text)
        if [node.name for node in session.get_inputs()] != self.metadata.stack.plane_names:
            raise ValueError("its inputs are not the planes that it describes")
        self._session = session

    def __call__(self, planes: Sequence[Image]) -> Sequence[Floats]:
        batches = (np.ascontiguousarray(plane[None, None]) for plane in planes)
        return list(self._session.run(None, dict(zip(self.metadata.stack.plane_names, batches, strict=True))))


def unscaled(run: Run, planes: Sequence[Image], most_px: int) -> Floats:
    """Rows for planes of any size, at their own resolution, from parts of about `most_px` a side at most."""
    down, across = (_spans(side_px, most_px) for side_px in planes[0].shape)
    return np.concatenate([_part(run, planes, *spans) for spans in product(across, down)])


def _part(run: Run, planes: Sequence[Image], across: tuple[float, float], down: tuple[float, float]) -> Floats:
    """The detections whose centres lie in the two spans."""
    low_xy, high_xy = np.array([across, down]).T
    left, top = np.maximum(low_xy - _OVERLAP_PX, 0).astype(int)
    right, bottom = np.minimum(high_xy + _OVERLAP_PX, planes[0].shape[::-1]).astype(int)
    rows = run([plane[top:bottom, left:right] for plane in planes])
    rows[:, :4] += (left, top, left, top)
    centre_xy = (rows[:, :2] + rows[:, 2:4]) / 2
    return rows[np.flatnonzero(~((centre_xy < low_xy) | (centre_xy >= high_xy)).any(axis=1))]


def _spans(side_px: int, most_px: int) -> Iterator[tuple[float, float]]:
    """Cuts a side into about equal parts, so that the network's memory does not grow with the picture."""
    parts = -(-side_px // most_px)
    cuts = [side_px * part // parts // _OVERLAP_PX * _OVERLAP_PX for part in range(1, parts)]
    return pairwise([-np.inf, *cuts, np.inf])
