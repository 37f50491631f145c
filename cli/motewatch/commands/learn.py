from pathlib import Path
from typing import Annotated

from typer import Context, Option

from motewatch.commands import options
from motewatch.commands.train import run_training


def learn(
    context: Context,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where the dataset and model.onnx go.")] = None,
    aggregator: Annotated[str | None, Option(metavar="URL", help="Default: http://127.0.0.1:8080.")] = None,
    token_file: options.TokenFile = None,
    site: Annotated[str | None, Option(metavar="NAME", help="Only this site's events.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Only this camera's.")] = None,
    fetch_only: Annotated[bool | None, Option("--fetch-only", help="Write the dataset, and do not train.")] = None,
    weights: Annotated[str | None, Option(metavar="FILE|mote", help="Default: mote, the shipped model.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. Default: cuda if there is one.")] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="The length of the run. Default: 600.")] = None,
    seed: Annotated[int | None, Option(metavar="N")] = None,
    config: options.Config = None,
) -> None:
    """Turn the events that operators have reviewed into a dataset, and fine-tune the shipped model on it."""
    from motewatch.reviews import LearnSettings, fetch_reviews
    from motewatch.settings import SettingsError, load

    settings = load(LearnSettings, context.params)
    if (settings.out / "model.onnx").exists():
        raise SettingsError(f"{settings.out / 'model.onnx'} exists. Choose another --out, or delete it.")
    fetch_reviews(settings, data := settings.out / "reviews")
    if not settings.fetch_only:
        from motewatch_trainer.training.settings import TrainSettings

        given = settings.model_dump(include=set(TrainSettings.model_fields), exclude_none=True)
        run_training("mote", TrainSettings.model_validate(given | {"data": data}))
