"""An ONNX detector, checked and ready to run."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from motewatch_edge.arrays import Floats, Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.metadata import METADATA_KEY
from motewatch_edge.detection.native import NativeNetwork, unscaled
from motewatch_edge.detection.seams import CREDIBLE
from motewatch_edge.detection.session import PROVIDERS, open_session
from motewatch_edge.detection.stock_yolo import StockYolo
from motewatch_edge.detection.tiles import Tiling, tiled
from motewatch_edge.detection.zoom import Network, zoomed
from motewatch_edge.errors import ModelError
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame
from motewatch_proto.errors import MotewatchError, describe

SHIPPED_MODEL = Path(__file__).with_name("mote.onnx")
MAX_MODEL_BYTES = 2**30
MIN_SCORE = 0.001

_PART_PX = 2048
_STOCK_WHOLE_PX = 4096
_ZOOMED_TILING = Tiling.unscaled(1280)  # A heatmap at full resolution takes much more memory.
_HUGE_PX, _HUGE_ZOOMED_TILING = 4096, Tiling.unscaled(512)  # And such a picture takes much itself.
_LANES_BUDGET = 2**45
"""Bounds the memory of tiles that run at once: their pixels, times the model's bytes. Two of 1,024 px for YOLOv8n."""
_TRIAL_WH = (208, 112)


class Model:
    """Holds no state between stacks, so any number of cameras and threads can share one.

    `tile_px` and `overlap_px` replace the model's own way of cutting up a large picture.
    """

    _part_px = _PART_PX
    _lanes = 1
    """How many tiles run at once. Threads that each have a tile gain far more than threads that share one."""
    _larger: tuple[int, Tiling] | None = None
    """For a model with no tiling of its own: the longest side that it sees whole, and how a larger picture is cut."""

    def __init__(
        self,
        path: Path | str | None = None,
        threads: int = 1,
        device: str = "cpu",
        *,
        tile_px: int | None = None,
        overlap_px: int | None = None,
    ) -> None:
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
        self.metadata = self._network.metadata
        if isinstance(self._network, StockYolo):
            self._part_px, self._larger = _STOCK_WHOLE_PX, (_STOCK_WHOLE_PX, self._network.tiling)
        if tile_px is not None or overlap_px is not None:
            self._cut_otherwise(tile_px, overlap_px)
        self.provider: str = session.get_providers()[0]
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.id = f"{self.metadata.name}-{self.sha256[:12]}"
        self._try_out()
        tiling = self.metadata.tiling or (self._larger and self._larger[1])
        if tiling and self.provider == PROVIDERS["cpu"] and not self.metadata.zoom:
            room = _LANES_BUDGET // (tiling.input_px**2 * len(content))
            self._lanes = max(lanes for lanes in range(1, threads + 1) if not threads % lanes and lanes <= max(room, 1))
        if self._lanes > 1:
            self._lane_network = type(self._network)(open_session(content, self.path, device, threads // self._lanes))

    def outputs(self, planes: Sequence[Image]) -> Sequence[Floats]:
        """One pass of the network, unchecked. The planes' sides are multiples of the stack's `size_multiple`."""
        return self._network(planes)

    def rows(self, stack: Stack, least: float = MIN_SCORE) -> Floats:
        """For the whole frame, scaled and tiled as the model asks."""
        least, size_wh = max(CREDIBLE * least, MIN_SCORE), stack.frame.size_wh
        zoomed = _HUGE_ZOOMED_TILING if max(size_wh) > _HUGE_PX else _ZOOMED_TILING
        whole_px, larger = self._larger or (zoomed.tile_px if self.metadata.zoom else math.inf, zoomed)
        if not self.metadata.tiling and max(size_wh) <= whole_px:
            return unscaled(partial(self._look, self.outputs, least), stack.planes, self._part_px)
        tiling = self.metadata.tiling or larger
        lanes = self._lanes if len(tiling.tiles(size_wh)) >= self._lanes else 1
        look = partial(self._look, self._lane_network if lanes > 1 else self.outputs, least)
        return tiled(look, stack.planes, size_wh, tiling, lanes)

    def detect(self, stack: Stack, least: float = MIN_SCORE) -> Detections:
        """Best first. Upright boxes are cut to the picture; oriented ones stay rectangles, and so may reach past it.

        Scores under `least` are left out, which saves merging them.
        """
        try:
            rows = self.rows(stack, least)
        except MotewatchError:
            raise
        except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors share no narrower base.
            size, cause = "{}x{}".format(*stack.frame.size_wh), " ".join(str(error).split())[:200]
            raise ModelError(f"{self.path}: the model fails on a {size} frame: {cause}") from None
        rows = rows[rows[:, 4] >= least]
        found = Detections.from_rows(rows[np.argsort(-rows[:, 4], kind="stable")])
        inside = replace(found, xyxy=found.xyxy.clip(0, stack.frame.size_wh * 2))
        return (inside if found.corners is None else found)[np.flatnonzero((inside.size_wh > 0.1).all(axis=1))]

    def _cut_otherwise(self, tile_px: int | None, overlap_px: int | None) -> None:
        try:
            if own := self.metadata.tiling:
                self.metadata = self.metadata.model_copy(update={"tiling": own.but(tile_px, overlap_px)})
            else:
                own = self._larger[1] if self._larger else Tiling.unscaled(max(tile_px or _ZOOMED_TILING.tile_px, 32))
                tiling = own.but(tile_px, overlap_px)
                self._larger = tiling.tile_px, tiling
        except ValidationError as error:
            raise ModelError(f"these tiles cannot be used: {describe(error)}.") from None

    def _look(self, network: Network, least: float, planes: Sequence[Image]) -> Floats:
        """Checked rows, for planes of any size."""
        spec, zoom, columns = self.metadata.stack, self.metadata.zoom, self.metadata.columns
        planes = [spec.extended(plane) for plane in planes]
        rows = zoomed(network, planes, zoom, spec.size_multiple) if zoom else network(planes)[0]
        if rows.shape[1:] != (columns,) or not np.isfinite(rows).all():
            raise ModelError(f"{self.path}: the model's output is not rows of {columns} finite numbers.")
        if (rows[:, 4:6] < 0).any() or (rows[:, 4:6] > (1.001, len(self.metadata.classes) - 1)).any():
            raise ModelError(f"{self.path}: the model gives a score or a class that is out of range.")
        kept: Floats = rows[(rows[:, 4] >= least) & (rows[:, 2:4] - rows[:, :2] > 0.1).all(axis=1)]
        return kept

    def _try_out(self) -> None:
        """A model that loads may still fail when it runs, and that should be found before a camera depends on it."""
        picture = np.full(_TRIAL_WH[::-1], 90, np.uint8)
        picture[50:54, 100:104] = 220
        self.detect(next(Stacker(self.metadata.stack).run([Frame.from_array(picture, 0)])))
