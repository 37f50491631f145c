"""An ONNX detector, checked and ready to run."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.metadata import METADATA_KEY
from motewatch_edge.detection.native import NativeNetwork, unscaled
from motewatch_edge.detection.session import open_session
from motewatch_edge.detection.stock_yolo import StockYolo
from motewatch_edge.detection.tiles import tiled
from motewatch_edge.detection.zoom import zoomed
from motewatch_edge.errors import ModelError
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame
from motewatch_proto.errors import describe

SHIPPED_MODEL = Path(__file__).with_name("mote.onnx")
MAX_MODEL_BYTES = 2**30
MIN_SCORE = 0.001

_PART_PX, _ZOOMED_PART_PX = 2048, 1024  # A heatmap at full resolution takes much more memory.
_TRIAL_WH = (208, 112)


class Model:
    """Holds no state between stacks, so any number of cameras and threads can share one."""

    _fits_any_size = False

    def __init__(self, path: Path | str | None = None, threads: int = 1, device: str = "cpu") -> None:
        self.path = Path(path or SHIPPED_MODEL)
        try:
            if self.path.stat().st_size > MAX_MODEL_BYTES:
                raise ModelError(f"{self.path}: a model may be at most {MAX_MODEL_BYTES >> 20} MiB.")
            content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(f"{self.path}: cannot read the model: {error.strerror}.") from None
        session = open_session(content, self.path, device, threads)
        facts = session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in facts and not {"names", "stride"} <= facts.keys():
            raise ModelError(
                f"{self.path}: the model does not describe itself. Export it with motewatch or Ultralytics."
            )
        try:
            self._network = NativeNetwork(session) if METADATA_KEY in facts else StockYolo(session)
        except (ValueError, LookupError, TypeError, SyntaxError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise ModelError(f"{self.path}: the model's description cannot be used: {cause}.") from None
        self.metadata, self._fits_any_size = self._network.metadata, METADATA_KEY not in facts
        self.provider: str = session.get_providers()[0]
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.id = f"{self.metadata.name}-{self.sha256[:12]}"
        self._try_out()

    def outputs(self, planes: Sequence[Image]) -> Sequence[Floats]:
        """One pass of the network, unchecked. The planes' sides are multiples of the stack's `size_multiple`."""
        return self._network(planes)

    def network(self, stack: Stack) -> Floats:
        return self.outputs(stack.planes)[0]

    def rows(self, stack: Stack) -> Floats:
        """For the whole frame, scaled and tiled as the model asks."""
        if tiling := self.metadata.tiling:
            return tiled(self._look, stack.planes, stack.frame.size_wh, tiling)
        if self._fits_any_size:
            return self._look(stack.planes)
        return unscaled(self._look, stack.planes, _ZOOMED_PART_PX if self.metadata.zoom else _PART_PX)

    def detect(self, stack: Stack) -> Detections:
        """Best first. Upright boxes are cut to the picture; oriented ones stay rectangles, and so may reach past it."""
        try:
            rows = self.rows(stack)
        except ModelError:
            raise
        except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
            size, cause = "{}x{}".format(*stack.frame.size_wh), " ".join(str(error).split())[:200]
            raise ModelError(f"{self.path}: the model fails on a {size} frame: {cause}") from None
        found = Detections.from_rows(rows[np.argsort(-rows[:, 4], kind="stable")])
        inside = replace(found, xyxy=found.xyxy.clip(0, stack.frame.size_wh * 2))
        return (inside if found.corners is None else found)[np.flatnonzero((inside.size_wh > 0.1).all(axis=1))]

    def _look(self, planes: Sequence[Image]) -> Floats:
        """Checked rows, for planes of any size."""
        spec, zoom, columns = self.metadata.stack, self.metadata.zoom, self.metadata.columns
        planes = [spec.extended(plane) for plane in planes]
        rows = zoomed(self.outputs, planes, zoom, spec.size_multiple) if zoom else self.outputs(planes)[0]
        if rows.shape[1:] != (columns,) or not np.isfinite(rows).all():
            raise ModelError(f"{self.path}: the model's output is not rows of {columns} finite numbers.")
        if (rows[:, 4:6] < 0).any() or (rows[:, 4:6] > (1.001, len(self.metadata.classes) - 1)).any():
            raise ModelError(f"{self.path}: the model gives a score or a class that is out of range.")
        kept: Floats = rows[(rows[:, 4] >= MIN_SCORE) & (rows[:, 2:4] - rows[:, :2] > 0.1).all(axis=1)]
        return kept

    def _try_out(self) -> None:
        """A model that loads may still fail when it runs, and that should be found before a camera depends on it."""
        picture = np.full(_TRIAL_WH[::-1], 90, np.uint8)
        picture[50:54, 100:104] = 220
        self.detect(next(Stacker(self.metadata.stack).run([Frame.from_array(picture, 0)])))
