"""One box on generated cameras."""

from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Timer

from pydantic import Field

from motewatch.generated import CAMERAS, GeneratedCamera
from motewatch.one_box import UpSettings, run_one_box
from motewatch_cloud.settings import WebSettings


class DemoSettings(WebSettings, frozen=True):
    duration: float | None = Field(None, gt=0, le=1e9)


def run_demo(settings: DemoSettings, stop: Event) -> None:
    """Nothing is left on disk afterwards."""
    if settings.duration:
        timer = Timer(settings.duration, stop.set)
        timer.daemon = True
        timer.start()
    with TemporaryDirectory(prefix="motewatch-demo-") as state:
        web = {name: getattr(settings, name) for name in WebSettings.model_fields}
        up = UpSettings.model_validate(web | {"site": "demo", "state": Path(state), "cameras": list(CAMERAS)})
        run_one_box(up, stop, GeneratedCamera)
