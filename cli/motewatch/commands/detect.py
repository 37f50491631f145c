import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from motewatch.commands.options import Config, Device, Fps, ModelFile, ScanS, Threads


def detect(
    context: Context,
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE...", help="Video files, folders of pictures, or pictures.")
    ] = None,
    model: ModelFile = None,
    conf: Annotated[
        float | None,
        Option(
            help="Report everything that scores this or more, with id -1 where no track is confirmed. "
            "Default: only confirmed tracks, or in a picture what passes the model's threshold."
        ),
    ] = None,
    format: Annotated[
        str | None, Option(metavar="F", help="jsonl (the default), csv or mot; or to submit, dota or visdrone.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="One file for each source. Default: print.")] = None,
    render: Annotated[
        bool | None, Option("--render", help="Also write NAME.detections.mp4, or .jpg for a picture.")
    ] = None,
    scan_s: ScanS = None,
    tile: Annotated[
        int | None, Option(metavar="PX", help="Cut larger pictures into tiles of this side. Default: the model's own.")
    ] = None,
    overlap: Annotated[
        int | None, Option(metavar="PX", help="How far tiles overlap. Default: the model's own share of a tile.")
    ] = None,
    threads: Threads = None,
    device: Device = None,
    fps: Fps = None,
    config: Config = None,
) -> None:
    """Find and track tiny objects in videos and pictures."""
    from motewatch.batch import Batch, DetectSettings
    from motewatch.settings import load

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds, so that no half-written file is left.
    if Batch(load(DetectSettings, context.params)).run():
        raise Exit(1)
