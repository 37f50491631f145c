"""The records of a study's trials. The driver alone writes them, so they are all that resuming needs."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from motewatch_trainer.errors import TrainingError
from motewatch_trainer.tuning.records import FORMAT_VERSION, TRIALS, Record, State, Trial, read_records
from motewatch_trainer.tuning.trials import Design, in_words

log = logging.getLogger(__name__)

MANIFEST = "study.json"


class Ledger:
    def __init__(self, design: Design, watchers: Sequence[Callable[[Ledger, Record], None]] = ()) -> None:
        self.design, self._watchers = design, watchers
        self.is_open = False
        self.records: dict[str, Record] = {}
        manifest = (design.out / MANIFEST).read()
        if manifest is None and (
            taken := [n for n in (TRIALS, "results.csv", "report.html") if (design.out / n).exists()]
        ):
            raise TrainingError(f"{design.out} holds {taken[0]}, but no study. Choose another --out.")
        if manifest is not None and (before := _name_in(manifest)) != design.name:
            raise TrainingError(f"{design.out} holds the study {before}, not {design.name}. Choose another --out.")
        self.earlier = read_records(design.out)

    def open(self) -> None:
        manifest = {"format_version": FORMAT_VERSION, "name": self.design.name}
        manifest["study"] = self.design.study.model_dump(mode="json", exclude_defaults=True)
        (self.design.out / MANIFEST).write(json.dumps(manifest, indent=2).encode() + b"\n")
        self.is_open = True
        for record in self.records.values():
            self._show(record)

    def enter(self, trials: Iterable[Trial]) -> list[Record]:
        """Their records, from earlier sittings where there are any. One that failed gets another go."""
        trials, limit_ms = list(trials), self.design.study.search and self.design.study.search.latency_ms
        changed = [(old, trial) for trial in trials if (old := self.earlier.get(trial.name)) and old.trial != trial]
        for old, trial in changed:
            if old.state != "failed":
                raise TrainingError(
                    f"{self.design.out} holds a trial {trial.name} whose {_difference(old.trial, trial)}. "
                    "Repeat its command to resume the study, or choose another --out."
                )
        for _, trial in changed:
            (self.design.out / TRIALS / trial.name).delete()
            del self.earlier[trial.name]
        for trial in trials:
            record = self.earlier.get(trial.name) or Record(trial=trial)
            fits_now = record.state == "too_slow" and (not limit_ms or (record.latency_ms or 0) <= limit_ms)
            self._show(record if record.settled and not fits_now else record.but(state="waiting", error=""))
        return [self.records[trial.name] for trial in trials]

    def update(self, record: Record) -> None:
        before = self.records[record.trial.name]
        if _kept(record) != _kept(before):
            record.save(self.design.out)
        if record.state != before.state or record.resumed_step != before.resumed_step:
            self._announce(record)
        self._show(record)

    @property
    def total(self) -> int:
        search = self.design.study.search
        return max(len(self.records), search.trials if search else 0)

    def counts(self) -> Counter[State]:
        counts = Counter(record.state for record in self.records.values())
        counts["waiting"] += self.total - len(self.records)
        return counts

    def _show(self, record: Record) -> None:
        self.records[record.trial.name] = record
        for watcher in self._watchers if self.is_open else ():
            watcher(self, record)

    def _announce(self, record: Record) -> None:
        name, metric = record.trial.name, self.design.study.metric
        if record.state == "failed":
            log.warning("%s failed: %s", name, record.error)
        elif record.state == "too_slow":
            log.info("%s is too slow, at %.0f ms a frame.", name, record.latency_ms)
        elif record.state in ("finished", "stopped"):
            log.info(
                "%s %s at step %d, with %s %.3f.", name, record.state, record.step, metric, record.score(metric) or 0
            )
        elif record.state == "running" and record.resumed_step:
            log.info("%s goes on from step %d.", name, record.resumed_step)


def _kept(record: Record) -> Record:
    """Without what changes at every report."""
    return record.but(step=0, done=0, minutes=0, losses={})


def _name_in(manifest: bytes) -> str:
    try:
        return str(json.loads(manifest)["name"])
    except ValueError, LookupError, TypeError:
        return "of another program"


def _difference(old: Trial, new: Trial) -> str:
    before, now = (
        trial.settings
        | trial.model_dump(exclude={"settings", "data"})
        | {"data": [d.place for d in trial.data]}
        | {"weight of data": [d.weight for d in trial.data]}
        for trial in (old, new)
    )
    name = next(name for name in (*old.settings, *new.settings, *before) if before.get(name) != now.get(name))
    return f"{name} is {in_words(before.get(name, 'the default'))}, not {in_words(now.get(name, 'the default'))}"
