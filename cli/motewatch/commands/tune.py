import signal
from typing import Annotated

from typer import Argument, Context, Exit, Option

from motewatch.commands.options import Config, TokenFile

TUNING_LIBRARIES = ("ray", "optuna", "pyarrow", "jinja2")


def _list_studies(wanted: bool) -> None:
    if wanted:
        from motewatch.settings import read_yaml
        from motewatch_trainer.tuning.study import BUILT_IN

        print("\n".join(f"{name:14}{read_yaml(path)['about']}" for name, path in BUILT_IN.items()))
        raise Exit


def _show_study(name: str | None) -> None:
    if name:
        from motewatch_trainer.tuning.study import find_study

        print(find_study(name).read_text("utf-8-sig", "replace"), end="")
        raise Exit


def tune(
    context: Context,
    study: Annotated[str, Argument(help="A YAML file, or a built-in study from --list.")],
    data: Annotated[
        list[str] | None,
        Option(metavar="PATH[=WEIGHT]", help="A dataset, at a path or an s3:// URL. Repeat it to mix several."),
    ] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="A path or an s3:// URL. A study there is resumed.")] = None,
    scale: Annotated[str | None, Option(metavar="n..x", help="The networks' size.")] = None,
    size: Annotated[
        int | None, Option(metavar="PX", help="The side of a training picture. Arms with their own keep its ratio.")
    ] = None,
    batch: Annotated[
        int | None, Option(metavar="N", help="Over all of a trial's workers. It scales as --size does.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="FILE|NAME|none", help="What the trials start from.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda. Default: cuda if Ray has a GPU.")] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="The length of each trial.")] = None,
    set: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Any setting of `train`, for every trial. Lists: [a,b].")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="How often each arm of a comparison is trained.")] = None,
    only: Annotated[list[str] | None, Option(metavar="NAMES", help="Run just these of the study's variants.")] = None,
    frames: Annotated[
        int | None, Option(metavar="N", help="Validation frames to score. Default: 5000, or --max-steps if fewer.")
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="How many a search draws.")] = None,
    latency_ms: Annotated[float | None, Option(metavar="MS", help="A search's limit, for a frame on one core.")] = None,
    export: Annotated[
        bool | None, Option("--export/--no-export", help="Whether to time each arm, and write winner.onnx.")
    ] = None,
    address: Annotated[
        str | None, Option(metavar="ADDR", help="A Ray cluster: auto, or HOST:PORT. Default: a private instance.")
    ] = None,
    cpus: Annotated[int | None, Option(metavar="N", help="For each worker. Default: 1, or its GPU's share.")] = None,
    gpus: Annotated[
        float | None, Option(metavar="0..1", help="For each worker: 0.5 shares one. Default: 1 if there are any.")
    ] = None,
    trial_workers: Annotated[int | None, Option(metavar="N", help="Workers that train one trial together.")] = None,
    wait_s: Annotated[float | None, Option(metavar="S", help="How long the cluster may take to grow.")] = None,
    metrics: Annotated[str | None, Option(metavar="[HOST:]PORT", help="Serve /metrics for Prometheus.")] = None,
    token_file: TokenFile = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only check the study, and list its trials.")] = False,
    listing: Annotated[
        bool, Option("--list", callback=_list_studies, is_eager=True, help="Describe the built-in studies.")
    ] = False,
    show: Annotated[
        str | None, Option(metavar="STUDY", callback=_show_study, is_eager=True, help="Print one, to start your own.")
    ] = None,
    config: Config = None,
) -> None:
    """Compare variants, or search for the best, on Ray."""
    from motewatch.commands.train import TRAINING_LIBRARIES, require

    require(*TRAINING_LIBRARIES, *TUNING_LIBRARIES)
    from motewatch import studies

    design = studies.designed(study, context.params | dict.fromkeys(("study", "dry_run", "listing", "show")))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds, so that the results so far are written.
    (studies.describe if dry_run else studies.run)(design)
