"""A whole study: a design in, results and a model out."""

import logging
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from motewatch_trainer.training.claims import claimed
from motewatch_trainer.tuning.checks import check
from motewatch_trainer.tuning.ledger import Ledger
from motewatch_trainer.tuning.records import Record
from motewatch_trainer.tuning.report import Publisher
from motewatch_trainer.tuning.survey import survey
from motewatch_trainer.tuning.trials import Design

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


def _prepare_ray(private: bool) -> None:
    """Ray reads these as it is imported."""
    os.environ.update(_RAY | (_PRIVATE_RAY | {"RAY_AUTH_TOKEN": secrets.token_hex(32)} if private else {}))


def run_study(
    design: Design, watchers: Sequence[Callable[[Ledger, Record], None]] = ()
) -> tuple[Ledger, Record | None]:
    """Start it in `design.out`, or resume it. Returns its trials and its winner."""
    _prepare_ray(private=not design.flags.address)
    samples, publisher, winner = check(design), Publisher(), None
    domains = None if design.flags.address else survey(samples)  # A cluster's data need not be on this machine.
    from motewatch_trainer.tuning import cluster, driver

    with nullcontext() if design.out.remote else claimed(Path(str(design.out))):
        ledger = Ledger(design, [*watchers, publisher.watch])
        try:
            with cluster.connected(design.flags.address):
                logging.getLogger("ray").setLevel(logging.CRITICAL)
                winner = driver.conduct(ledger, samples, domains)
        finally:
            if ledger.is_open:
                publisher.publish(ledger, winner)
    return ledger, winner
