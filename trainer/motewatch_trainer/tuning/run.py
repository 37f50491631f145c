"""A whole study: a design in, results and a model out."""

import logging
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from motewatch_trainer.errors import DataError
from motewatch_trainer.training.claims import claimed
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record, Trial
from motewatch_trainer.tuning.report import Publisher
from motewatch_trainer.tuning.search import extremes
from motewatch_trainer.tuning.storage import first_absent
from motewatch_trainer.tuning.trials import Design, places_of

_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
}
_PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray on loopback.
    "RAY_AUTH_MODE": "token",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


def check(design: Design) -> list[Trial]:
    """All that needs no cluster. Returns a comparison's trials, or some that span a search's space."""
    trials = list(extremes(design)) if design.study.search else design.trials()
    if not design.flags.address and (absent := first_absent(places_of(trials))):
        raise DataError(f"{absent}: no such file or folder.")
    from motewatch_trainer.tuning.checks import check_trial

    for trial in trials:
        if not trial.seed:
            check_trial(design.name, trial, design.study.resources.workers)
    return trials


def prepare_ray(private: bool) -> None:
    """Ray reads these as it is imported."""
    os.environ.update(_RAY | (_PRIVATE_RAY | {"RAY_AUTH_TOKEN": secrets.token_hex(32)} if private else {}))


def run_study(
    design: Design, watchers: Sequence[Callable[[Ledger, Record], None]] = ()
) -> tuple[Ledger, Record | None]:
    """Start it in `design.out`, or resume it. Returns its trials and its winner."""
    prepare_ray(private=not design.flags.address)
    samples, publisher, winner = check(design), Publisher(), None
    from motewatch_trainer.tuning import cluster, driver

    with nullcontext() if design.out.remote else claimed(Path(str(design.out))):
        ledger = Ledger(design, [*watchers, publisher.watch])
        try:
            with cluster.connected(design.flags.address):
                logging.getLogger("ray").setLevel(logging.CRITICAL)
                winner = driver.conduct(ledger, samples)
        finally:
            if ledger.is_open:
                publisher.publish(ledger, winner)
    return ledger, winner
