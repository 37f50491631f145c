"""Small labelled datasets on disk."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from motewatch_trainer.datasets.mot import write_mot
from motewatch_trainer.datasets.timeline import Timeline
from tests.rig.clips import Planted
from tests.rig.processes import ROOT

SHARED = ROOT.parent / "shared/data"
"""Real data, which is not part of the repository."""


def labelled(folder: Path, clip: Planted, sites: Sequence[str] = ("one", "two")) -> Path:
    """The same clip as if from each of these sites, named after it, in the domain `own`."""
    folder.mkdir(exist_ok=True)
    for site in sites:
        shutil.copy(clip.path, folder / f"{site}.mp4")
        write_mot(folder / f"{site}.txt", Timeline.of_frames(clip.truth))
    (folder / "clips.csv").write_text("clip,domain,site\n" + "".join(f"{site},own,{site}\n" for site in sites))
    return folder


def save(folder: Path, name: str | Path, text: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def picture(folder: Path, name: str, size_wh: tuple[int, int] = (100, 50)) -> None:
    cv2.imwrite(str(save(folder, name, "")), np.full(size_wh[::-1], 90, np.uint8))
