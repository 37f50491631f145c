"""Scores a network's own detections, without the tracker, on the validation frames that all trials share."""

from dataclasses import replace

import numpy as np
from torch import nn

from motewatch_trainer.metrics.curve import Curve
from motewatch_trainer.metrics.pool import Pool
from motewatch_trainer.metrics.standard import RECALLS, standard_scores
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.validation import InTraining
from motewatch_trainer.tuning.records import DomainScores


def scores_of(network: nn.Module, plan: Plan, frames: int) -> dict[str, DomainScores]:
    """By domain. Generated scenes are left out, since only some families have them."""
    pools = replace(plan.validation(frames), generated=False).pools(InTraining(network, plan.blueprint))
    by_class = len(plan.blueprint.classes) > 1
    return {domain: _scores(pool, by_class) for domain, pool in pools.items() if pool.counted.any()}


def _scores(pool: Pool, by_class: bool) -> DomainScores:
    standard = standard_scores(pool, by_class)
    values = {"ap": pool.centre.average_precision(), "lenient_ap": pool.lenient.average_precision()}
    values |= {"ap50": standard.ap50 or 0, "coco_ap": standard.ap or 0, "ap75": standard.ap75 or 0}
    values |= {"precision": standard.precision or 0, "recall": standard.recall or 0}
    curves = {"ap": _sampled(pool.centre), "lenient_ap": _sampled(pool.lenient), "ap50": standard.curve}
    return DomainScores(
        frames=len(pool.scored_pictures),
        labels=int(pool.counted.sum()),
        values=values,
        curves={name: tuple(round(precision, 4) for precision in curve) for name, curve in curves.items()},
    )


def _sampled(curve: Curve) -> tuple[float, ...]:
    _, precision, recall = curve.points
    return tuple(np.append(precision, 0)[recall.searchsorted(RECALLS - 1e-9)].tolist())
