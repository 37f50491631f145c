"""Scenery, movers, nuisances and a camera, put together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.arrays import Image
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.scenes.camera import Camera
from motewatch_trainer.scenes.movers import Mover
from motewatch_trainer.scenes.nuisances import Nuisance
from motewatch_trainer.scenes.scenery import Scenery


@dataclass(frozen=True)
class Scene:
    scenery: Scenery
    camera: Camera
    movers: Sequence[Mover] = ()
    behind: Sequence[Nuisance] = ()
    in_front: Sequence[Nuisance] = ()

    def render(self, time_s: float, footage: tuple[Image, Labels] | None = None) -> tuple[Frame, Labels]:
        """One frame. `footage`, a real frame with its labels, takes the place of the scenery's picture."""
        picture, labels = footage or (self.scenery.luma, Labels.from_rows())
        canvas = picture.astype(np.float32)
        for nuisance in self.behind:
            nuisance(canvas, time_s)
        drawn = [mover.draw(canvas, self.scenery, time_s, self.camera.optics.noise) for mover in self.movers]
        labels += Labels.from_rows([(*row, track_id) for track_id, row in enumerate(drawn) if row])
        for nuisance in self.in_front:
            nuisance(canvas, time_s)
        luma, shift_xy = self.camera.capture(canvas, time_s)
        return Frame(time_s, luma, lambda: self._coloured(luma)), labels.moved(shift_xy).seen_in(self.camera.size_wh)

    def play(self, duration_s: float, fps: float) -> Iterator[tuple[Frame, Labels]]:
        return (self.render(index / fps) for index in range(round(duration_s * fps)))

    def save(self, path: Path, duration_s: float, fps: float, x264: dict[str, str] | None = None) -> list[Labels]:
        """Write it as H.264, and return each frame's labels."""
        truth = []
        with VideoWriter(path, fps, x264) as writer:
            for frame, labels in self.play(duration_s, fps):
                writer.write(frame.bgr(), frame.time_s)
                truth.append(labels)
        return truth

    def _coloured(self, luma: Image) -> Image:
        if self.scenery.chroma is None:
            return cv2.cvtColor(luma, cv2.COLOR_GRAY2BGR)
        margin, (width, height) = self.camera.optics.margin_px, self.camera.size_wh
        chroma = self.scenery.chroma[margin : margin + height, margin : margin + width]
        # Whatever is brighter than the scenery there, a cloud or a hull, is also whiter.
        under = self.scenery.luma[margin : margin + height, margin : margin + width]
        whiteness = ((luma - under) / np.maximum(240 - under, 20)).clip(0, 1)[..., None]
        tinted = (128 + (chroma - np.float32(128)) * (1 - whiteness)).astype(np.uint8)
        return cv2.cvtColor(np.dstack([luma, tinted]), cv2.COLOR_YCrCb2BGR)
