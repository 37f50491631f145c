import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from motewatch.commands.options import Config, Device, Fps, ModelFile, Threads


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
            "Default: only confirmed tracks."
        ),
    ] = None,
    format: Annotated[str | None, Option(metavar="jsonl|csv|mot", help="Default: jsonl.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="One file for each source. Default: print.")] = None,
    render: Annotated[bool | None, Option("--render", help="Also write NAME.detections.mp4, to watch.")] = None,
    threads: Threads = None,
    device: Device = None,
    fps: Fps = None,
    config: Config = None,
) -> None:
    """Find and track tiny moving objects in files."""
    from motewatch.batch import Batch, DetectSettings
    from motewatch.settings import load

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds, so that no half-written file is left.
    if Batch(load(DetectSettings, context.params)).run():
        raise Exit(1)
