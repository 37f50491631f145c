"""Generated camera footage: 1080p at 30 frames a second, H.264 at 5 Mb/s. It is made once, and kept in runs/."""

from pathlib import Path

from motewatch_trainer.scenes.scenery import View
from tests.rig.clips import camera_like, plant
from tests.rig.processes import ROOT

FOLDER = ROOT / "runs/benchmarks"
FPS = 30
DURATION_S = 20


def footage(view: View, noise: float = 3) -> Path:
    """An object enters every two seconds, and takes five to cross."""
    path = FOLDER / f"{view}-{noise:g}.mp4"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        crossings_s = [(start_s + 0.5, 5.0) for start_s in range(0, DURATION_S - 5, 2)]
        x264 = camera_like(FPS, 5_000_000, key_interval_s=2)
        draft = plant(path.with_suffix(".part"), crossings_s, DURATION_S, (1920, 1080), FPS, view, 11, x264, noise)
        draft.path.replace(path)
    return path
