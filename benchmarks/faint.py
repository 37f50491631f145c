"""Recall of faint 2 px objects in compressed 1080p, with each shortcut on and off.

Takes further models to compare.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.footage import FOLDER
from benchmarks.report import Report
from benchmarks.shortcuts import SLACK_PERCENT, ways_of_watching
from motewatch_edge.arrays import Floats
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.judge import SCAN_S
from motewatch_edge.video.recordings import open_recording
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.scenes import shapes
from motewatch_trainer.scenes.movers import Mover
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.scenes.scenery import View
from motewatch_trainer.scenes.textures import log_uniform

SIZE_WH, FPS, DURATION_S, SETTLED_S = (1920, 1080), 10, 8, 2
LEVELS, EACH = (25, 40, 70), 4
VIEWS: tuple[View, ...] = "sky", "trees", "water"


def filmed(view: View, seed: int) -> tuple[Path, list[Mover]]:
    """Dots that are each of LEVELS darker than the sky behind them, before the lens blurs them."""
    rng, scene, movers = np.random.default_rng([12, seed]), fair_day(view, SIZE_WH, seed, [], noise=2), []
    sky_px = int(np.flatnonzero(scene.scenery.sky.mean(axis=1) > 0.99).max())
    for level in np.repeat(LEVELS, EACH).tolist():
        start_xy, across_px = rng.uniform((500, 20), (1400, sky_px - 20)), rng.choice([-8, 8]) * log_uniform(rng, 6, 60)
        path_xy = np.array([start_xy, (start_xy[0] + across_px, np.clip(rng.normal(start_xy[1], 30), 20, sky_px - 20))])
        movers.append(Mover(shapes.dot, 2, np.array([0, DURATION_S]), path_xy, (-level,), glows=True))
    if not (path := FOLDER / f"faint-{view}-{seed}.mp4").exists():
        with VideoWriter(draft := path.with_suffix(".part"), FPS, {"crf": "20", "preset": "veryfast"}) as writer:
            for frame, _ in replace(scene, movers=movers).play(DURATION_S, FPS):
                writer.write(frame.luma, frame.time_s)
        draft.replace(path)
    return path, movers


def recall(model: Path, scan_s: float, clips: Sequence[tuple[Path, list[Mover]]]) -> Floats:
    """In percent, for each of LEVELS, of what an operator is shown."""
    shown = [
        (cdist([one.position_xy(result.time_s) for one in movers], result.detections.centre_xy) < 5).any(axis=1)
        for path, movers in clips
        for result in Detector(model, scan_s=scan_s).run(open_recording(path))
        if result.time_s >= SETTLED_S
    ]
    percent: Floats = 100 * np.reshape(shown, (-1, len(LEVELS), EACH)).mean(axis=(0, 2))
    return percent


def main() -> None:
    cv2.setNumThreads(0)
    report, ways = Report(), ways_of_watching() | {path: (Path(path), SCAN_S) for path in sys.argv[1:]}
    clips = [filmed(view, seed) for seed, view in enumerate(VIEWS * 2)]
    for level, (own, *others) in zip(LEVELS, np.transpose([recall(*way, clips) for way in ways.values()]), strict=True):
        for way, percent in zip(list(ways)[1:], others, strict=True):
            report.note(f"{level} grey levels: recall, {way}", percent, "%")
        report.check(f"{level} grey levels: recall by default", own, "%", ">=", round(max(others) - SLACK_PERCENT, 1))
    report.finish()


if __name__ == "__main__":
    main()
