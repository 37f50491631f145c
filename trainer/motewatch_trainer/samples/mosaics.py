"""An endless, repeatable run of batches for the YOLO variants."""

from bisect import bisect
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.augment.loaders import STACKS_PER_PICTURE, Loader
from motewatch_trainer.augment.sample import Sample
from motewatch_trainer.samples.crops import label_table
from motewatch_trainer.samples.loading import loaded, share_cores
from motewatch_trainer.samples.mix import Mix
from motewatch_trainer.samples.reservoir import Reservoir
from motewatch_trainer.samples.reviewed import Reviewed
from motewatch_trainer.training.settings import TrainSettings

_MOST_HEAD_START = 2000


class Mosaics(IterableDataset[tuple[Tensor, Tensor]]):
    """Planes are uint8 (batch, planes, height, width), and labels are as `label_table` gives them."""

    def __init__(self, mix: Mix, spec: StackSpec, settings: TrainSettings, stream: int = 0, workers: int = 1) -> None:
        self._settings, self._stream = settings, stream
        weights = np.array([part.weight for part in mix.parts])
        shares = weights / weights.sum()
        draws = settings.reuse * STACKS_PER_PICTURE[settings.loader]
        head_start = min(settings.batch * settings.max_steps / 2, _MOST_HEAD_START) / workers
        self._cumulative, pool_bytes = list(shares.cumsum()[:-1]), settings.pool_mb * 2**20 / workers
        self._sources: list[Reservoir | Reviewed] = [
            Reservoir(part.clips, spec, share * pool_bytes, draws, share * head_start, settings.size)
            if part.clips
            else Reviewed(part.reviews, spec)
            for part, share in zip(mix.parts, shares, strict=True)
        ]
        chances = settings.clahe_chance, settings.rescale_chance, settings.flip_chance
        self._loader = Loader(settings.loader, settings.size, spec.colour == "rgb", settings.min_box_px, *chances)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        rng = np.random.default_rng([self._settings.seed, self._stream, worker.id if worker else 0])

        def supply() -> Sample:
            return self._sources[bisect(self._cumulative, rng.random())].draw(rng)

        while True:
            planes, truth = self._loader.batch(rng, supply, self._settings.batch)
            rows = max(1, *map(len, truth))
            yield torch.from_numpy(planes), torch.from_numpy(np.stack([label_table(labels, rows) for labels in truth]))


def mosaic_batches(
    mix: Mix, spec: StackSpec, settings: TrainSettings, device: torch.device, stream: int
) -> Iterator[tuple[Tensor, Tensor]]:
    workers = share_cores(settings.workers, device, cores_per_worker=10)
    for planes, labels in loaded(Mosaics(mix, spec, settings, stream, max(workers, 1)), workers, device):
        yield planes.to(device, non_blocking=True), labels.to(device, non_blocking=True)
