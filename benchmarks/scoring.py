"""The whole `motewatch eval` command on a million labels and a million detections, on one core."""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.report import Report
from tests.rig.processes import MOTEWATCH

BOXES = 1_000_000
SHAPES = {"10 a frame, 100 clips": (10, 100), "1 a frame, 10 clips": (1, 10), "100 a frame, 1 clip": (100, 1)}


def write(folder: Path, per_frame: int, clips: int) -> None:
    """Objects that drift across a 1080p view. A fifth of the detections are false."""
    rng, count = np.random.default_rng(0), BOXES // clips
    frame, track = np.divmod(np.arange(count), per_frame)
    for side in ("labels", "results"):
        (folder / side).mkdir()
    for clip in range(clips):
        start_xy, speed_xy = rng.uniform(0, 1000, (per_frame, 2)), rng.normal(0, 1, (per_frame, 2))
        boxes = np.hstack([(start_xy[track] + speed_xy[track] * frame[:, None]) % 1000, rng.uniform(2, 30, (count, 2))])
        guesses = np.abs(boxes + rng.normal(0, 1, (count, 4)) + (rng.random((count, 1)) < 0.2) * (50, 50, 0, 0))
        for side, columns in (("labels", [boxes, np.ones(count)]), ("results", [guesses, rng.random(count)])):
            rows = np.column_stack([frame + 1, track + per_frame * (frame // 300), *columns])
            np.savetxt(folder / side / f"{clip}.txt", rows, "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4g")


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    report = Report()
    for name, shape in SHAPES.items():
        with TemporaryDirectory() as folder:
            write(Path(folder), *shape)
            started_s = time.perf_counter()
            output = subprocess.check_output(
                [*MOTEWATCH, "eval", "labels", "--results", "results", "--json"], cwd=folder, stderr=subprocess.DEVNULL
            )
            report.check(name, time.perf_counter() - started_s, "s", "<", 10)
            assert json.loads(output)["domains"]["all"]["labels"] == BOXES
    report.finish()


if __name__ == "__main__":
    main()
