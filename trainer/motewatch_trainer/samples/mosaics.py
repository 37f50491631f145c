"""An endless, repeatable run of batches for the YOLO variants."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from motewatch_edge.arrays import Floats
from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.augment.loaders import STACKS_PER_PICTURE, Loader, MakesBatches
from motewatch_trainer.augment.packages import PACKAGES
from motewatch_trainer.augment.sample import Sample
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.samples.crops import label_table
from motewatch_trainer.samples.loading import loaded, share_cores
from motewatch_trainer.samples.mix import Mix
from motewatch_trainer.samples.reservoir import Reservoir
from motewatch_trainer.samples.reviewed import Reviewed
from motewatch_trainer.training.settings import TrainSettings

_MOST_HEAD_START = 2000


class Mosaics(IterableDataset[tuple[Tensor, Tensor]]):
    """Planes are uint8 (batch, planes, height, width). Labels are a `label_table` or an `oriented_table`."""

    def __init__(
        self,
        mix: Mix,
        spec: StackSpec,
        settings: TrainSettings,
        stream: int = 0,
        workers: int = 1,
        loader: MakesBatches | None = None,
    ) -> None:
        self._settings, self._stream, self._oriented = settings, stream, mix.oriented
        weights = np.array([part.weight for part in mix.parts])
        shares = weights / weights.sum()
        draws = settings.reuse * STACKS_PER_PICTURE[settings.loader]
        head_start = min(settings.batch * settings.max_steps / 2, _MOST_HEAD_START) / workers
        self._cumulative, pool_bytes = list(shares.cumsum()[:-1]), settings.pool_mb * 2**20 / workers
        self._sources: list[Reservoir | Reviewed] = [
            Reservoir(part.clips, spec, share * pool_bytes, draws, share * head_start, settings.size, settings.tiling)
            if part.clips
            else Reviewed(part.reviews, spec)
            for part, share in zip(mix.parts, shares, strict=True)
        ]
        self._loader = loader or _loader(settings, spec)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        rng = np.random.default_rng([self._settings.seed, self._stream, worker.id if worker else 0])

        def supply() -> Sample:
            return self._sources[bisect(self._cumulative, rng.random())].draw(rng)

        while True:
            planes, truth = self._loader.batch(rng, supply, self._settings.batch)
            rows = max(1, *map(len, truth))
            table = partial(oriented_table, min_side_px=self._settings.min_box_px) if self._oriented else label_table
            yield torch.from_numpy(planes), torch.from_numpy(np.stack([table(labels, rows) for labels in truth]))


def _loader(settings: TrainSettings, spec: StackSpec) -> Loader:
    chances = settings.clahe_chance, settings.rescale_chance, settings.flip_chance
    loader = Loader(settings.loader, settings.size, spec.colour == "rgb", settings.min_box_px, *chances)
    return replace(loader, package=PACKAGES[settings.augmentation]) if settings.augmentation in PACKAGES else loader


def oriented_table(labels: Labels, rows: int, min_side_px: float = 0) -> Floats:
    """As `label_table`, for the least rectangle round each outline, with its angle in radians as a seventh column.

    Ultralytics' head is trained to give the longer side as the width, at an angle from -45 up to 135 degrees.
    """
    table = np.pad(label_table(labels, rows), ((0, 0), (0, 1)))
    for row, corners in zip(table, labels.outline.astype(np.float32), strict=False):
        centre_xy, (width, height), degrees = cv2.minAreaRect(corners)
        row[:4] = *centre_xy, max(width, height, min_side_px), max(min(width, height), min_side_px)
        row[6] = math.radians((degrees + 90 * (width < height) + 45) % 180 - 45)
    return table


def mosaic_batches(
    mix: Mix,
    spec: StackSpec,
    settings: TrainSettings,
    device: torch.device,
    stream: int,
    loader: MakesBatches | None = None,
) -> Iterator[tuple[Tensor, Tensor]]:
    workers = share_cores(settings.workers, device, cores_per_worker=10)
    for planes, labels in loaded(Mosaics(mix, spec, settings, stream, max(workers, 1), loader), workers, device):
        yield planes.to(device, non_blocking=True), labels.to(device, non_blocking=True)
