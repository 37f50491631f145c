"""YOLC's training pictures: crops of whole pictures and, as often, of their densest part, enlarged."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from motewatch_edge.arrays import Image
from motewatch_edge.detection.zoom import Zoom, clusters
from motewatch_trainer.augment.loaders import STRIDE_PX, Supply
from motewatch_trainer.augment.sample import PADDING, Pair, Piece, Sample, paste
from motewatch_trainer.augment.tones import hsv_jitter
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.models.yolc.targets import target_heat
from motewatch_trainer.samples.crops import label_table

_ASPECT = 640 / 1024
_AIMED_SHARE, _RESCALE, _HSV = 0.8, 1.2, (0.015, 0.4, 0.2)


@dataclass(frozen=True)
class ClusterLoader:
    size_px: int
    zoom: Zoom
    flip_chance: float

    def batch(self, rng: Generator, supply: Supply, count: int) -> tuple[Image, list[Labels]]:
        """Planes are (count, 3, height, width), at most `size_px` wide, in the paper's shape of 8 by 5."""
        most_wh = self.size_px, -int(-self.size_px * _ASPECT // STRIDE_PX) * STRIDE_PX
        pieces = [self._piece(rng, supply(), most_wh) for _ in range(count)]
        width, height = -(-np.max([piece.size_wh for piece in pieces], axis=0) // STRIDE_PX) * STRIDE_PX
        planes, truth = np.full((count, 3, height, width), PADDING, np.uint8), []
        for canvas, piece in zip(planes, pieces, strict=True):
            labels = paste(canvas, [(piece, (0, 0))])
            if rng.random() < self.flip_chance:
                canvas[:], labels = canvas[..., ::-1], labels.moved(np.array([width, 0]), np.array([-1, 1]))
            truth.append(labels)
        return planes, truth

    def _piece(self, rng: Generator, source: Sample, size_wh: Pair) -> Piece:
        factor = _RESCALE ** rng.uniform(-1, 1)
        if rng.random() < 0.5 and (crowds := cluster_crops(source, self.zoom)):
            source, factor = crowds[rng.integers(len(crowds))], factor * self.zoom.factor
        piece = source.cut(rng, size_wh, factor, aimed=rng.random() < _AIMED_SHARE)
        return piece._replace(planes=hsv_jitter(rng, piece.planes, _HSV, in_colour=True))


def cluster_crops(sample: Sample, zoom: Zoom) -> list[Sample]:
    """Where the edge would zoom in if the network's heatmap were perfect."""
    table = torch.from_numpy(label_table(sample.labels, len(sample.labels)))
    table[:, 5] = 0
    occupied = target_heat(table[None], 1, sample.size_wh)[0, 0].numpy() > zoom.threshold
    return [
        Sample(
            [plane[top:bottom, left:right] for plane in sample.planes],
            sample.labels.moved(-np.array([left, top])).seen_in((right - left, bottom - top)),
        )
        for left, top, right, bottom in clusters(occupied, zoom).tolist()
    ]
