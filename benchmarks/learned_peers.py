"""Trains the YOLO peers on what the shipped model learns from: the training clips, and generated scenes."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.datasets.catalogue import CATALOGUE, write_catalogue
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.mot import write_mot
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.datasets.writing import drafted
from motewatch_trainer.samples.episodes import Episodes

_EPISODES, _SIDE_PX = 120, 144
_RECIPE = Path(__file__).with_suffix(".yaml")


def command(variant: str, clips: Path, work: Path) -> list[str]:
    """What leaves the model in `work`/`variant`. The generated scenes are made first, if they are missing."""
    if not (generated := work / "generated").exists():
        with drafted(generated) as draft, ProcessPoolExecutor() as pool:
            draft.mkdir()
            write_catalogue(draft / CATALOGUE, pool.map(partial(_filmed, draft), range(_EPISODES)))
    flags = "--data", clips, "--data", generated, "--config", _RECIPE, "--out", work / variant
    return [sys.executable, "-m", "motewatch", "train", variant, *map(str, flags)]


def _filmed(folder: Path, number: int) -> Clip:
    cv2.setNumThreads(0)
    frames, labels = zip(*Episodes([], [], _SIDE_PX).draw(np.random.default_rng([7, number])).shots, strict=True)
    name, fps, timeline = f"scene-{number}", 1 / frames[1].time_s, Timeline.of_frames(labels)
    with VideoWriter(folder / f"{name}.mp4", fps, {"crf": "10", "preset": "veryfast"}) as writer:
        for frame in frames:
            writer.write(frame.luma, frame.time_s)
    write_mot(folder / f"{name}.txt", timeline)
    return Clip(name, folder, timeline, length=len(frames), fps=fps, domain="generated", site="generated")
