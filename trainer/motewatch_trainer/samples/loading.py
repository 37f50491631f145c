"""Makes samples in other processes, and shares the cores between them and training."""

from collections.abc import Iterator
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from motewatch_proto.errors import MotewatchError
from motewatch_trainer.errors import DataError

_MAX_WORKERS = 16


def share_cores(workers: int | None, device: torch.device, cores_per_worker: int) -> int:
    """How many workers there are to be."""
    cores = cv2.getNumberOfCPUs()
    if workers is None:
        workers = min(cores - 1 if device.type == "cuda" else (cores + 2) // cores_per_worker, _MAX_WORKERS)
    # PyTorch's threads spin while they wait, and sharing a core with a worker makes each step many times slower.
    torch.set_num_threads(max(min(cores - workers, torch.get_num_threads()), 1))
    return workers


def loaded(items: Dataset[Any], workers: int, device: torch.device, first: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
    """A stream's items, or numbered ones from `first` on."""
    streams = isinstance(items, IterableDataset)
    try:
        yield from DataLoader(
            items,
            batch_size=None,
            sampler=None if streams else range(first, 2**62),
            num_workers=workers,
            prefetch_factor=(2 if streams else 6) if workers else None,
            multiprocessing_context="fork" if workers else None,  # Any other way, each imports PyTorch again.
            pin_memory=device.type == "cuda",
        )
    except MotewatchError as error:
        # A worker's error arrives with its traceback in front.
        raise DataError(str(error).strip().split("\n")[-1].partition(": ")[2] if workers else error) from None
