"""Where a run stands, and the same for Prometheus."""

from collections.abc import Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Gauge


class Progress(NamedTuple):
    step: int
    done: float
    """The share of the whole run."""
    losses: Mapping[str, float]
    """The mean of each term since the last report."""
    ap: Mapping[str, float]
    """By domain, if it was validated just now."""


class TrainingGauges:
    def __init__(self, registry: CollectorRegistry, study: str = "") -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(
                f"motewatch_training_{name}", meaning, ["study", "trial", "variant", *labels], registry=registry
            )

        self._study = study
        self._step = gauge("step", "Steps taken.")
        self._done = gauge("progress_ratio", "The share of the run that is done.")
        self._loss = gauge("loss", "The mean of a term of the loss over the latest steps.", "term")
        self._ap = gauge("validation_ap", "Average precision at the latest validation.", "domain")

    def show(self, trial: str, variant: str, progress: Progress) -> None:
        labels = self._study, trial, variant
        self._step.labels(*labels).set(progress.step)
        self._done.labels(*labels).set(progress.done)
        for gauge, values in ((self._loss, progress.losses), (self._ap, progress.ap)):
            for name, value in values.items():
                gauge.labels(*labels, name).set(value)
