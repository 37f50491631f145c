"""An empty database of each kind, for the aggregator's benchmarks."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.rig.postgres import Postgres


def databases() -> Iterator[tuple[str, Path, str]]:
    """The kind, a scratch folder and the address. Those named on the command line, or both; each as it is installed."""
    for kind in sys.argv[1:] or ("sqlite", "postgresql"):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            url = (
                f"sqlite:///{folder}/events.db"
                if kind == "sqlite"
                else stack.enter_context(Postgres(folder)).new_database()
            )
            yield kind, folder, url
