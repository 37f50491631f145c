"""An endless, repeatable run of batches."""

from collections.abc import Iterator, Sequence

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from motewatch_edge.stacks.spec import StackSpec
from motewatch_trainer.datasets.reviews import ReviewedEvent
from motewatch_trainer.samples.crops import CROPS_PER_EPISODE, Crops
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.samples.pool import Pool
from motewatch_trainer.samples.reviewed import ReviewedCrops
from motewatch_trainer.training.settings import TrainSettings


def batches(
    episodes: Episodes, reviews: Sequence[ReviewedEvent], spec: StackSpec, settings: TrainSettings, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    cores, workers = cv2.getNumberOfCPUs(), settings.workers
    if workers is None:
        workers = cores - 1 if device.type == "cuda" else (cores + 2) // 4
    # PyTorch's threads spin while they wait, and sharing a core with a worker makes each step many times slower.
    torch.set_num_threads(max(cores - workers, 1))
    loader = DataLoader(
        Crops(episodes, spec, settings.seed),
        batch_size=None,
        sampler=range(2**62),
        num_workers=workers,
        prefetch_factor=6 if workers else None,
        pin_memory=device.type == "cuda",
    )
    pool = Pool(settings.pool, len(spec.plane_names) - bool(spec.memory_s), device)
    reviewed = ReviewedCrops(reviews, spec, episodes.min_side_px, settings.seed, device) if reviews else None
    # A head start, so that the first batches are not all of one scene.
    owed = min(settings.batch * settings.max_steps / 50, settings.pool / 8)
    for crops in loader:
        pool.add(*crops)
        owed -= CROPS_PER_EPISODE
        while owed <= 0:
            yield reviewed.mixed_into(pool, settings.batch) if reviewed else pool.batch(settings.batch)
            owed += settings.batch / settings.reuse
