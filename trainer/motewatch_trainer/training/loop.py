"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.settings import TrainSettings

Report = Callable[[int, float, dict[str, float]], None]
"""Takes the step, the share of the run that is done, and the mean of each loss since the last report."""

_REPORT_STEPS = 50
_WARM_UP = 0.03


def fit(
    network: nn.Module,
    loss: Callable[[Tensor, Tensor], dict[str, Tensor]],
    batches: Iterator[tuple[Tensor, Tensor]],
    settings: TrainSettings,
    report: Report,
) -> int:
    """Train in place, and return the number of steps taken."""
    parameters = list(network.train().parameters())
    device = parameters[0].device
    # Without hardware for it, bfloat16 is far slower than float32.
    mixed = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    groups = [
        {"params": [weights for weights in parameters if weights.ndim > 1], "weight_decay": 0.03},
        {"params": [weights for weights in parameters if weights.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    started_s, step, done = time.monotonic(), 0, 0.0
    recent: list[Tensor] = []
    while done < 1:
        planes, labels = next(batches)
        for group in optimiser.param_groups:
            warm = min((done + 1 / settings.max_steps) / _WARM_UP, 1)
            group["lr"] = settings.learning_rate * warm * (1 + math.cos(math.pi * done)) / 2
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            terms = loss(planes, labels)
        losses = torch.stack(list(terms.values()))
        optimiser.zero_grad()
        torch.autograd.backward(losses.sum())
        nn.utils.clip_grad_norm_(parameters, 5.0)
        optimiser.step()
        recent.append(losses.detach())
        step += 1
        done = max(step / settings.max_steps, (time.monotonic() - started_s) / 60 / (settings.max_minutes or math.inf))
        if step % _REPORT_STEPS == 0 or done >= 1:
            means = torch.stack(recent).mean(0)
            if not means.isfinite().all():
                raise TrainingError(f"the loss became infinite by step {step}. Lower learning_rate.")
            report(step, min(done, 1), dict(zip(terms, means.tolist(), strict=True)))
            recent.clear()
    return step
