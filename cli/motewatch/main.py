"""The `motewatch` command."""

import gc
import os
import sys
from typing import Annotated

import typer

from motewatch.commands import agent, aggregator, backup, detect, fleet, learn, train, tune, up
from motewatch.commands.data import data
from motewatch.commands.eval import evaluate
from motewatch.commands.export import export

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (up.demo, detect.detect, up.up, agent.agent, aggregator.aggregator, train.train, learn.learn):
    app.command()(command)
app.command()(tune.tune)
app.command("eval")(evaluate)
app.command()(export)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(data, name="data")
app.add_typer(fleet.fleet, name="fleet")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"motewatch {version('motewatch')}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Finds tiny moving objects in camera video.

    Each flag is also a key in the --config file, and a variable: --max-steps is max_steps and MOTEWATCH_MAX_STEPS.
    """
    from motewatch.terminal import start_logging

    start_logging(timestamps=context.invoked_subcommand in ("demo", "up", "agent", "aggregator"))


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # It would repeat our own errors, less clearly.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would only spin: our matrices are tiny.
    gc.set_threshold(20_000)  # At the usual 2,000, much of start-up goes on collecting during imports.
    try:
        app()
    except Exception as error:
        from motewatch_proto.errors import MotewatchError

        if isinstance(error, MotewatchError):
            sys.exit(str(error))
        if isinstance(error, OSError) and error.strerror:
            sys.exit(f"{error.filename or 'motewatch'}: {error.strerror}.")
        raise
