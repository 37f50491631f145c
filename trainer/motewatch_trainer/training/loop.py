"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.crew import ALONE, Crew, Loss
from motewatch_trainer.training.settings import TrainSettings

_WARM_UP = 0.03
_AVERAGED_STEPS = 2000
_OPTIMISERS: dict[str, Callable[[list[dict[str, Any]]], torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.99), fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9, fused=True),
}
_MOMENTS = ("exp_avg", "exp_avg_sq", "momentum_buffer")


class Learner:
    """A network in training, with all that a run needs to go on from where it is."""

    def __init__(self, network: nn.Module, settings: TrainSettings) -> None:
        self.network, self._settings = network, settings
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        """A running mean of the weights, which is what gets validated and exported."""
        self.step, self.elapsed_s = 0, 0.0
        self._parameters = {name: weights for name, weights in network.named_parameters() if weights.requires_grad}
        self._device = next(network.parameters()).device
        kernels, others = ([w for w in self._parameters.values() if (w.ndim > 1) is kind] for kind in (True, False))
        groups = [{"params": kernels, "weight_decay": settings.weight_decay}, {"params": others, "weight_decay": 0.0}]
        self._optimiser = _OPTIMISERS[settings.optimiser](groups)
        self._precision = _precision(self._device) if settings.mixed_precision else None
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=self._precision == torch.float16)
        self._recent: list[dict[str, Tensor]] = []

    @property
    def done(self) -> float:
        """The share of the run, by steps or by time, whichever is further on."""
        by_time = self.elapsed_s / 60 / (self._settings.max_minutes or math.inf)
        return min(max(self.step / self._settings.max_steps, by_time), 1)

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        settings, done = self._settings, self.done
        warm = min((done + 1 / settings.max_steps) / _WARM_UP, (self.step + 1) / settings.warm_up_steps, 1)
        left = (1 + math.cos(math.pi * done)) / 2 if settings.schedule == "cosine" else 1 - done
        return settings.learning_rate * warm * (settings.final_rate + (1 - settings.final_rate) * left)

    def fit(self, loss: Loss, batches: Iterator[tuple[Tensor, Tensor]], crew: Crew = ALONE) -> Iterator[int]:
        """Yields after each step. Whatever the caller does then counts towards the time budget."""
        settings, began_s = self._settings, time.monotonic() - self.elapsed_s
        loss = crew.joint(self.network, loss)
        means, weights = (
            [value for value in module.state_dict().values() if value.is_floating_point()]
            for module in (self.average, self.network.train())
        )
        while self.done < 1:
            planes, labels = next(batches)
            for group in self._optimiser.param_groups:
                group["lr"] = self.rate
            with torch.autocast(self._device.type, self._precision, enabled=self._precision is not None):
                terms = loss(planes, labels)
            self._optimiser.zero_grad()
            torch.autograd.backward(self._scaler.scale(torch.stack(list(terms.values())).sum()))
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._parameters.values(), settings.max_gradient)
            self._scaler.step(self._optimiser)
            self._scaler.update()
            self.step, self.elapsed_s = self.step + 1, crew.leaders(time.monotonic() - began_s)
            # It spans the last twentieth of the steps so far, so that it serves a short run as well as a long one.
            torch._foreach_lerp_(means, weights, max(20 / (19 + self.step), 1 / _AVERAGED_STEPS))
            self._recent.append({name: value.detach() for name, value in terms.items()})
            yield self.step

    def losses(self) -> dict[str, float]:
        """The mean of each term since the last call."""
        recent, self._recent = self._recent, []
        means = {name: torch.stack([terms[name] for terms in recent]).mean().item() for name in (recent or [{}])[0]}
        if not all(map(math.isfinite, means.values())):
            raise TrainingError(f"the loss became infinite by step {self.step}. Lower learning_rate.")
        return means

    def state(self) -> dict[str, Tensor]:
        """All but the average."""
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for name, weights in self._parameters.items():
            state |= {f"{kind}/{name}": value for kind, value in self._optimiser.state.get(weights, {}).items()}
        return state | {"progress": torch.tensor([self.step, self.elapsed_s], dtype=torch.float64)}

    def restore(self, average: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        self.average.load_state_dict(average)
        self.network.load_state_dict({name: state[f"network/{name}"] for name in average})
        for name, weights in self._parameters.items():
            # A fused optimiser walks memory, so each moment must be laid out as its weights are.
            for kind in (kind for kind in _MOMENTS if f"{kind}/{name}" in state):
                self._optimiser.state[weights][kind] = torch.empty_like(weights).copy_(state[f"{kind}/{name}"])
            if f"step/{name}" in state:
                self._optimiser.state[weights]["step"] = state[f"step/{name}"].to(self._device, copy=True)
        self.step, self.elapsed_s = int(state["progress"][0]), float(state["progress"][1])


def _precision(device: torch.device) -> torch.dtype | None:
    """Without hardware for it, bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else None
