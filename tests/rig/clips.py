"""Generated clips with known objects in them."""

from dataclasses import dataclass
from pathlib import Path

from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.scenes.scenery import View


@dataclass(frozen=True)
class Planted:
    path: Path
    fps: float
    truth: list[Labels]


def camera_like(fps: float, bits_per_s: int | None = None, key_interval_s: float = 1) -> dict[str, str]:
    """x264's settings for a stream such as a camera sends."""
    rate = dict.fromkeys(("b", "maxrate", "bufsize"), str(bits_per_s)) if bits_per_s else {"crf": "20"}
    return {"preset": "veryfast", "bf": "0", "g": str(round(fps * key_interval_s)), **rate}


def plant(
    path: Path,
    crossings_s: list[tuple[float, float]],
    duration_s: float,
    size_wh: tuple[int, int] = (384, 216),
    fps: float = 20,
    view: View = "sky",
    seed: int = 5,
    x264: dict[str, str] | None = None,
    noise: float = 1.2,
) -> Planted:
    scene = fair_day(view, size_wh, seed, crossings_s, noise)
    return Planted(path, fps, scene.save(path, duration_s, fps, x264 or camera_like(fps)))
