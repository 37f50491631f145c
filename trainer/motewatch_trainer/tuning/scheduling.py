"""Hands a study's trials to Ray Tune, and writes what comes back in the ledger."""

import logging
import time
from collections import deque
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from motewatch_trainer.tuning import cluster
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.search import Explorer
from motewatch_trainer.tuning.terms import Terms
from motewatch_trainer.tuning.trainable import CHECK, RECORD, SCORE, run_trial

log = logging.getLogger(__name__)

_RETRIES = 3
_KEPT_SHARE = 3  # ASHA lets the best third go on.
_LOOK_S, _LEAST_PATIENCE_S = 2.0, 120.0
_TOKEN_BYTES = 2**20  # What a trial reserves when Ray Train reserves for its workers.


def run_trials(ledger: Ledger, due: list[Record], explorer: Explorer | None, terms: Terms) -> None:
    def trial(config: dict[str, Any]) -> None:
        run_trial(config, terms)

    supply, alone = _Supply(ledger, due, explorer, terms), terms.workers == 1
    halving = None
    if search := terms.search:
        halving = ASHAScheduler(CHECK, SCORE, "max", max_t=search.checks, grace_period=1, reduction_factor=_KEPT_SHARE)
    with TemporaryDirectory(prefix="motewatch-") as scratch:
        tune.Tuner(
            tune.with_resources(
                trial, tune.PlacementGroupFactory([terms.bundle if alone else {"memory": _TOKEN_BYTES}])
            ),
            tune_config=tune.TuneConfig(search_alg=supply, scheduler=halving, num_samples=-1, reuse_actors=alone),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Listener(supply)],
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
            ),
        ).fit()


class _Unsaved:
    """Tune pickles its helpers so that it could restore itself. A study resumes from its ledger instead."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Supply(_Unsaved, Searcher):
    """The trials that are due, then new ones from the explorer, never more at once than the cluster holds."""

    def __init__(self, ledger: Ledger, due: list[Record], explorer: Explorer | None, terms: Terms) -> None:
        super().__init__(SCORE, "max")
        self._ledger, self._due, self._explorer, self._terms = ledger, deque(due), explorer, terms
        self._out: dict[str, str] = {}
        self._room, self._looked_s, self._fitted_s = cluster.trials_at_once(terms), time.monotonic(), time.monotonic()

    def suggest(self, trial_id: str) -> Any:
        ledger = self._ledger
        if not self._due and len(ledger.records) >= ledger.total:
            return Searcher.FINISHED
        # A comparison keeps one trial waiting, for a process to be reused by and for an autoscaler to see.
        if len(self._out) >= max(self._room, 1) + (self._terms.workers == 1 and bool(self._due)):
            return None
        if self._due:
            record = self._due.popleft()
        else:
            assert self._explorer
            name = next(name for number in count(1) if (name := f"trial-{number:03}") not in ledger.records)
            (record,) = ledger.enter([self._explorer.draw(name)])
        self._out[trial_id] = record.trial.name
        return {RECORD: record.model_dump_json()}

    def heard(self, trial_id: str, result: dict[str, Any]) -> None:
        if (name := self._out.get(trial_id)) and not (before := self._ledger.records[name]).settled:
            record = Record.model_validate_json(result[RECORD])
            if record.state == "failed":
                record = before.but(state="failed", error=record.error)
            # A trial that is tried again starts from the record that it was first given.
            kept = {"checks": before.checks | record.checks, "latency_ms": record.latency_ms or before.latency_ms}
            self._ledger.update(record.but(**kept))

    def ended(self, trial_id: str, error: str | None = None) -> None:
        record = self._ledger.records[self._out.pop(trial_id)]
        if record.state in ("waiting", "running"):
            error = error or ("" if self._explorer else "it ended without its scores.")
            self._ledger.update(record := record.but(state="failed" if error else "stopped", error=error))
        if self._explorer:
            self._explorer.tell(record)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The listener hears of it too, and with the cause."""

    def look(self) -> None:
        if (now_s := time.monotonic()) - self._looked_s >= _LOOK_S:
            self._room, self._looked_s = cluster.trials_at_once(self._terms), now_s
            if self._room:
                self._fitted_s = now_s
            elif now_s - self._fitted_s > max(self._ledger.design.flags.wait_s, _LEAST_PATIENCE_S):
                raise cluster.shortage(self._terms)


class _Listener(_Unsaved, tune.Callback):
    def __init__(self, supply: _Supply) -> None:
        self._supply = supply

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._supply.look()

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._supply.heard(trial.trial_id, result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._supply.ended(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        error = trial.get_error()
        cause = getattr(error, "cause", error)
        self._supply.ended(trial.trial_id, f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}")
