"""Runs an ONNX detector."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import onnxruntime
from pydantic import ValidationError

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.metadata import FORMAT_VERSION, METADATA_KEY, ModelMetadata
from motewatch_edge.errors import ModelError
from motewatch_edge.stacks.stacker import Stack
from motewatch_proto.errors import describe

SHIPPED_MODEL = Path(__file__).with_name("mote.onnx")
MAX_MODEL_BYTES = 2**30
MIN_SCORE = 0.001

_TILE_PX = 2048
_OVERLAP_PX = 128  # More than the network sees round a point, so a tile's core comes out as the whole frame's would.


class Model:
    """Holds no state between stacks, so any number of cameras and threads can share one."""

    def __init__(self, path: Path | str | None = None, threads: int = 1) -> None:
        self.path = Path(path or SHIPPED_MODEL)
        try:
            if self.path.stat().st_size > MAX_MODEL_BYTES:
                raise ModelError(f"{self.path}: a model may be at most {MAX_MODEL_BYTES >> 20} MiB.")
            content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"{self.path}: cannot read the model: {error.strerror}.") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Waiting threads would spin on the cores that decoding needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
            raise ModelError(f"{self.path}: not an ONNX model, or a damaged one.") from None
        self.metadata = self._read_metadata()
        self.id = f"{self.metadata.name}-{hashlib.sha256(content).hexdigest()[:12]}"

    def detect(self, stack: Stack) -> Detections:
        """Best first, with boxes cut to the picture."""
        height, width = stack.planes[0].shape
        rows = np.concatenate([self._tile(stack, *spans) for spans in product(_spans(width), _spans(height))])
        rows[:, :4] = rows[:, :4].clip(0, stack.frame.size_wh * 2)
        rows = rows[(rows[:, 4] >= MIN_SCORE) & (rows[:, 2:4] - rows[:, :2] > 0.1).all(axis=1)]
        return Detections.from_rows(rows[np.argsort(-rows[:, 4], kind="stable")])

    def infer(self, planes: Sequence[Image]) -> Floats:
        """The network's own output."""
        batches = (np.ascontiguousarray(plane[None, None]) for plane in planes)
        rows: Floats = self._session.run(None, dict(zip(self.metadata.stack.plane_names, batches, strict=True)))[0]
        return rows

    def _tile(self, stack: Stack, across: tuple[float, float], down: tuple[float, float]) -> Floats:
        """The detections whose centres lie in the two spans."""
        low_xy, high_xy = np.array([across, down]).T
        left, top = np.maximum(low_xy - _OVERLAP_PX, 0).astype(int)
        right, bottom = np.minimum(high_xy + _OVERLAP_PX, stack.planes[0].shape[::-1]).astype(int)
        rows = self.infer([plane[top:bottom, left:right] for plane in stack.planes])
        rows[:, :4] += (left, top, left, top)
        centre_xy = (rows[:, :2] + rows[:, 2:4]) / 2
        return rows[np.flatnonzero(((centre_xy >= low_xy) & (centre_xy < high_xy)).all(axis=1))]

    def _read_metadata(self) -> ModelMetadata:
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise ModelError(f"{self.path}: the model does not describe its input. Use one from `motewatch train`.")
        try:
            if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
                raise ModelError(f"{self.path}: model format {version} is newer than this release. Upgrade motewatch.")
            metadata = ModelMetadata.model_validate_json(text)
        except ValidationError as error:
            raise ModelError(f"{self.path}: the model's description is invalid: {describe(error)}.") from None
        except (ValueError, KeyError, TypeError):
            raise ModelError(f"{self.path}: the model's description is not JSON with a format_version.") from None
        if [node.name for node in self._session.get_inputs()] != metadata.stack.plane_names:
            raise ModelError(f"{self.path}: the model's inputs are not the planes that it describes.")
        return metadata


def _spans(side_px: int) -> Iterator[tuple[float, float]]:
    """Cuts a side into about equal parts, so that the network's memory does not grow with the picture."""
    parts = -(-side_px // _TILE_PX)
    cuts = [side_px * part // parts // _OVERLAP_PX * _OVERLAP_PX for part in range(1, parts)]
    return pairwise([-np.inf, *cuts, np.inf])
