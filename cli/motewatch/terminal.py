"""Messages and progress, on standard error. Standard output is kept for results."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("motewatch")

_LOGGED_PROGRESS_S = 10


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar replaces the stream to keep itself below the messages.
        with suppress(OSError):  # A full disk under the log must not stop the work.
            print(self.format(record), file=sys.stderr, flush=True)


def start_logging(timestamps: bool = False) -> None:
    layout = "%(asctime)s %(message)s" if timestamps else "%(message)s"
    logging.basicConfig(level=logging.WARNING, format=layout, datefmt="%F %T", handlers=[_Lines()], force=True)
    for package in ("motewatch", "motewatch_edge", "motewatch_cloud", "motewatch_trainer"):
        logging.getLogger(package).setLevel(logging.INFO)


@contextmanager
def progress(title: str, bar: bool = True) -> Iterator[Callable[[float | None, str], None]]:
    """Gives a function that takes the share done, if known, and a note. Off a terminal it logs a line now and then."""
    console = Console(stderr=True)
    if bar and console.is_terminal:
        text = [TextColumn(layout, markup=False) for layout in ("{task.description}", "{task.fields[note]}")]
        columns = text[0], BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), text[1]
        with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bars:
            task = bars.add_task(title, total=None, note="")
            yield lambda share, note: bars.update(task, total=None if share is None else 1, completed=share, note=note)
        return
    started_s = logged_s = time.monotonic()

    def line(share: float | None, note: str) -> None:
        nonlocal logged_s
        if time.monotonic() - logged_s >= _LOGGED_PROGRESS_S:
            logged_s = time.monotonic()
            left = f", {share:.0%}, about {(logged_s - started_s) * (1 / share - 1):.0f} s left" if share else ""
            log.info("%s: %s%s", title, note, left)

    yield line
