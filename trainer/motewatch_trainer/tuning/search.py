"""Draws a search's trials with Optuna, and tells it how they did."""

import json
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.trial import TrialState

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.tuning.records import Record, Trial
from motewatch_trainer.tuning.study import Range
from motewatch_trainer.tuning.trials import Design

_ENTRY = "variant"
_STEPPED = ("size", "attention")


class Explorer:
    def __init__(self, design: Design, earlier: int = 0) -> None:
        """With `earlier` trials on record it draws on, rather than the same ones again."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._design, self._open = design, dict[str, optuna.Trial]()
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=earlier))

    def draw(self, name: str, drawn: dict[str, Any] | None = None) -> Trial:
        """A new trial, or with `drawn` an earlier one again."""
        design = self._design
        if drawn:
            self._study.enqueue_trial(drawn)
        self._open[name] = asked = self._study.ask()
        entry, chosen = str(asked.suggest_categorical(_ENTRY, design.entries())), dict[str, Any]()
        for setting, values in design.space(entry).items():
            key = f"{entry}/{setting}" if setting in design.study.variants[entry].space else setting
            if not isinstance(values, Range):
                chosen[setting] = json.loads(str(asked.suggest_categorical(key, list(map(json.dumps, values)))))
            elif _is_whole(setting):
                chosen[setting] = asked.suggest_int(key, round(values.low), round(values.high), log=values.log)
            else:
                chosen[setting] = asked.suggest_float(key, values.low, values.high, log=values.log)
        return design.trial(entry, name, chosen, drawn=asked.params)

    def tell(self, record: Record) -> None:
        """One that is too slow ranks below all that are not, and the slower the lower."""
        asked = self._open.pop(record.trial.name)
        for check, score in record.checks.items():
            asked.report(score, check)
        if record.state in ("finished", "too_slow"):
            score = record.score(self._design.study.metric) or 0
            self._study.tell(asked, score if record.state == "finished" else -(record.latency_ms or 0))
        else:
            self._study.tell(asked, state=TrialState.PRUNED if record.state == "stopped" else TrialState.FAIL)


def extremes(design: Design) -> Iterator[Trial]:
    """Trials that between them hold every choice and both ends of every range."""
    for entry in design.entries():
        ends = {
            name: [values.low, values.high] if isinstance(values, Range) else values
            for name, values in design.space(entry).items()
        }
        for name, values in design.space(entry).items():
            if isinstance(values, Range) and name in _STEPPED:
                raise TrainingError(f"{design.name}: {name} takes a list of choices, not a range.")
        for at in range(max(map(len, ends.values()), default=1)):
            yield design.trial(entry, entry, {name: values[at % len(values)] for name, values in ends.items()})


def _is_whole(setting: str) -> bool:
    return TrainSettings.model_fields[setting].annotation in (int, int | None)
