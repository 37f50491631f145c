import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from motewatch.commands.data import AsJson, DataFormat
from motewatch.commands.options import Config, Device, ModelFile
from motewatch.commands.train import require


def evaluate(
    context: Context,
    data: Annotated[Path, Argument(help="A dataset's folder, or one label file.")],
    model: ModelFile = None,
    results: Annotated[Path | None, Option(metavar="DIR", help="Score these files from `detect` instead.")] = None,
    raw: Annotated[bool | None, Option("--raw", help="Score the network alone, without the tracker.")] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Default: test, or else val, or else all.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Default: NAME.eval.html.")] = None,
    data_format: DataFormat = None,
    threads: Annotated[int | None, Option(metavar="N", help="How many clips are run at once.")] = None,
    device: Device = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Score a model, or saved results, against labels, and write a report."""
    require("hotcoco", "jinja2")
    from motewatch.datasets import named_after
    from motewatch.score_tables import score_tables
    from motewatch.settings import SettingsError, load
    from motewatch.terminal import log, progress
    from motewatch_trainer.evaluation import run

    settings = load(run.EvalSettings, context.params | {"as_json": None})
    page = settings.report or named_after(settings.data, ".eval.html")
    if not page.absolute().parent.is_dir() or page.is_dir():
        raise SettingsError(f"{page}: the report needs a file's name in a folder that exists.")
    with progress("scoring") as show:
        scores = run.evaluate(settings.model_copy(update={"report": page}), lambda share: show(share, "clips"))
    if as_json:
        print(json.dumps(scores | {"report": str(page)}, indent=2))
    else:
        print(score_tables(scores["domains"], tracked=not settings.raw))
    log.info("Scored split %s of %s. Wrote %s", scores["split"], settings.data, page)
