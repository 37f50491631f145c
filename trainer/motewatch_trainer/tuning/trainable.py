"""A trial as Ray Tune runs it: in its own process, or on several workers through Ray Train."""

from typing import Any

from ray import tune

from motewatch_proto.errors import MotewatchError
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.storage import StorageError
from motewatch_trainer.tuning.terms import Terms

RECORD, SCORE, CHECK = "record", "score", "check"
"""The keys of a report."""


def run_trial(config: dict[str, Any], terms: Terms) -> None:
    record = Record.model_validate_json(config[RECORD])
    for check in sorted(record.checks):  # A scheduler that was started afresh learns of earlier sittings this way.
        tune.report(_report(record) | {CHECK: check, SCORE: record.checks[check]})
    if record.settled:
        return
    try:
        _train(record, terms)
    except StorageError:
        raise
    except MotewatchError as error:  # It would only fail again.
        tune.report(_report(record.but(state="failed", error=str(error))))


def _report(record: Record) -> dict[str, Any]:
    check = max(record.checks, default=0)
    return {RECORD: record.model_dump_json(), CHECK: check, SCORE: record.checks.get(check, 0)}


def _train(record: Record, terms: Terms) -> None:
    """Imported only now, since a trial that repeats its scores needs no PyTorch."""
    if terms.workers > 1:
        from motewatch_trainer.tuning.together import train_together

        train_together(record, terms, _report)
    else:
        from motewatch_trainer.tuning.work import Work

        for news in Work(terms).train(record):
            tune.report(_report(news))
