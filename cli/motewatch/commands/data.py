from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from motewatch.commands.options import Config, Device, Fps, ModelFile, Threads

data = Typer(no_args_is_help=True, help="Check, convert and annotate datasets.")

DataPath = Annotated[Path, Argument(metavar="PATH", help="A dataset's folder, or one label file.")]
DataFormat = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="mot, visdrone-det, visdrone-vid, dota, virat, cvat, aot, yolo or coco. Default: told from the path.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
NewFolder = Annotated[Path | None, Option(metavar="DIR", help="A new folder.")]
CopyMedia = Annotated[bool | None, Option("--copy", help="Copy pictures and videos. Default: link to them.")]


@data.command()
def check(
    context: Context,
    path: DataPath,
    data_format: DataFormat = None,
    sheet: Annotated[Path | None, Option(metavar="FILE", help="The contact sheet. Default: NAME.contact.jpg.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Say what a dataset holds, and what is wrong with it. Exits 1 if there is an error or a warning."""
    from motewatch.datasets import CheckSettings, check
    from motewatch.settings import load

    if not check(load(CheckSettings, context.params | {"as_json": None}), as_json):
        raise Exit(1)


@data.command()
def convert(
    context: Context,
    path: DataPath,
    to: Annotated[str | None, Option(metavar="FORMAT", help="mot, clips, coco, yolo, yolo-obb or cvat.")] = None,
    out: NewFolder = None,
    val: Annotated[float | None, Option(metavar="SHARE", help="Split by site, with about this share in val.")] = None,
    test: Annotated[float | None, Option(metavar="SHARE", help="The same for test.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Another split.")] = None,
    every: Annotated[int | None, Option(metavar="N", help="Keep every Nth labelled frame.")] = None,
    copy_media: CopyMedia = None,
    data_format: DataFormat = None,
    config: Config = None,
) -> None:
    """Write a dataset in another format, and split it so that no site is on two sides."""
    from motewatch.datasets import ConvertSettings, convert
    from motewatch.settings import load

    convert(load(ConvertSettings, context.params))


@data.command()
def dota(
    context: Context,
    path: Annotated[Path, Argument(metavar="PATH", help="A copy of DOTA, unpacked.")],
    out: NewFolder = None,
    tile: Annotated[int | None, Option(metavar="PX", help="A tile's side. Default: 1024.")] = None,
    overlap: Annotated[int | None, Option(metavar="PX", help="Between tiles. Default: 200.")] = None,
    whole: Annotated[bool | None, Option("--whole", help="Leave the pictures uncut.")] = None,
    classes: Annotated[list[str] | None, Option(metavar="A,B", help="Other classes than the paper's.")] = None,
    copy_media: CopyMedia = None,
    config: Config = None,
) -> None:
    """Build the MoonNet paper's subset of DOTA: vehicles, ships, planes and storage tanks, in tiles."""
    from motewatch.datasets import DotaSettings, dota
    from motewatch.settings import load

    dota(load(DotaSettings, context.params))


@data.command()
def annotate(
    context: Context,
    video: Annotated[Path, Argument(help="A video, or a folder of pictures.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: annotation.")] = None,
    model: ModelFile = None,
    gain: Annotated[float | None, Option(help="How much differences are amplified. Default: 40.")] = None,
    threads: Threads = None,
    device: Device = None,
    fps: Fps = None,
    config: Config = None,
) -> None:
    """Write a view in which small movements show in colour, and the model's tracks to correct in CVAT."""
    from motewatch.datasets import AnnotateSettings, annotate
    from motewatch.settings import load

    annotate(load(AnnotateSettings, context.params))
