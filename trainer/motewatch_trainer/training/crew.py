"""Several workers that train one network, each on its own share of the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.samples.mix import Part

if TYPE_CHECKING:
    from motewatch_trainer.training.plan import Plan

Loss = Callable[[Tensor, Tensor], dict[str, Tensor]]


@dataclass(frozen=True)
class Crew:
    """One worker's place. With more than one, PyTorch's process group must be up."""

    rank: int = 0
    """Among all the workers, on whatever node."""
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates and saves."""
        return self.rank == 0

    def share(self, plan: Plan) -> Plan:
        """The batch is divided too, so that a run learns from as many pictures however many workers it has."""
        if self.size == 1:
            return plan
        settings = plan.settings.model_copy(update={"batch": batch_each(plan.settings.batch, self.size)})
        return replace(plan, settings=settings, mix=replace(plan.mix, parts=[self.part_of(p) for p in plan.mix.parts]))

    def part_of(self, part: Part) -> Part:
        """A stretch of every clip, so that each worker sees every site. Stills and events are dealt out in turn."""
        clips = []
        for at, clip in enumerate(part.clips):
            if len(frames := np.array_split(clip.known, self.size)[(self.rank + at) % self.size]):
                clips.append(replace(clip, covered=frames))
        reviews = part.reviews[self.rank :: self.size]
        if not (clips or reviews):
            raise TrainingError(f"a dataset is too small to divide among {self.size} workers.")
        return replace(part, clips=clips, reviews=reviews)

    def joint(self, network: nn.Module, loss: Loss) -> Loss:
        """The same loss, with its gradients averaged over the workers."""
        # A batch with no object in it leaves the box layers out.
        return loss if self.size == 1 else DistributedDataParallel(_Lossy(network, loss), find_unused_parameters=True)

    def leaders(self, value: float) -> float:
        """What the leader passed. Whatever depends on a clock must be decided by one worker for all."""
        if self.size == 1:
            return value
        shared = torch.tensor(
            value, dtype=torch.float64, device="cuda" if distributed.get_backend() == "nccl" else "cpu"
        )
        distributed.broadcast(shared, 0)
        return shared.item()


ALONE = Crew()


def batch_each(batch: int, workers: int) -> int:
    if batch % workers:
        raise TrainingError(f"a batch of {batch} cannot be divided among {workers} workers. Set batch to a multiple.")
    return batch // workers


class _Lossy(nn.Module):
    """DistributedDataParallel watches `forward`, which in our networks is for inference."""

    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self, planes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return self._loss(planes, labels)
