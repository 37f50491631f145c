"""A study's progress, for Prometheus."""

from typing import get_args

from prometheus_client import CollectorRegistry, Gauge

from motewatch_trainer.training.progress import Progress, TrainingGauges
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record, State


class StudyGauges:
    def __init__(self, registry: CollectorRegistry, study: str) -> None:
        self._study, self._training = study, TrainingGauges(registry, study)
        self._trials = Gauge("motewatch_study_trials", "Trials in each state.", ["study", "state"], registry=registry)

    def watch(self, ledger: Ledger, record: Record) -> None:
        counts, metric = ledger.counts(), ledger.design.study.metric
        for state in get_args(State):
            self._trials.labels(self._study, state).set(counts[state])
        if record.state != "waiting":
            ap = {domain: scores.values[metric] for domain, scores in record.scores.items()}
            progress = Progress(record.step, record.done, record.losses, ap)
            self._training.show(record.trial.name, record.trial.variant, progress)
