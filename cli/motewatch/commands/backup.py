import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Context, Option

from motewatch.commands import options

PIPE = Path("-")

File = Annotated[
    Path, Argument(metavar="FILE|-", help="One SQLite file, whatever the database is. - passes through $TMPDIR.")
]


def backup(context: Context, file: File, db: options.Db = None, config: options.Config = None) -> None:
    """Copy the aggregator's database to a new file, while it runs."""
    from motewatch.settings import SettingsError
    from motewatch.terminal import log
    from motewatch_cloud.store.backup import back_up

    if file == PIPE and sys.stdout.isatty():
        raise SettingsError("a terminal would spoil the backup. Redirect it, and run `exec` without one (-T).")
    with TemporaryDirectory() as folder:
        path = Path(folder, "backup") if file == PIPE else file
        events = back_up(_address(context), path)
        if file == PIPE:
            with path.open("rb") as content:
                shutil.copyfileobj(content, sys.stdout.buffer)
    log.info("The backup holds %s events.", f"{events:,}")


def restore(
    context: Context,
    file: File,
    db: options.Db = None,
    config: options.Config = None,
    replace: Annotated[bool, Option("--replace", help="Go on even if the database holds events.")] = False,
) -> None:
    """Put a backup in place of all that is in a database, SQLite or PostgreSQL."""
    from motewatch.terminal import log
    from motewatch_cloud.store import backup

    with TemporaryDirectory() as folder:
        path = Path(folder, "backup") if file == PIPE else file
        if file == PIPE:
            with path.open("wb") as content:
                shutil.copyfileobj(sys.stdin.buffer, content)
        log.info("Restored %s events.", f"{backup.restore(path, _address(context), replace):,}")


def _address(context: Context) -> str:
    from motewatch.settings import load
    from motewatch_cloud.settings import StoreSettings

    return load(StoreSettings, context.params).db.get_secret_value()
