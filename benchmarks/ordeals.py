"""How often an object that stops, goes behind leaves or is very large stays one track."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import numpy as np

from benchmarks.report import Report
from motewatch_edge.detection.model import Model
from tests.rig.ordeals import Ordeal, behind_leaves, followed, large, stopping

SEEDS = range(100, 112)
ORDEALS: dict[str, Callable[[int], Ordeal]] = {
    "stops for 25 s": stopping,
    "behind leaves for 3 s": behind_leaves,
    "a tenth of the frame": partial(large, share=0.1),
    "a fifth of the frame": partial(large, share=0.2),
    "a third of the frame": partial(large, share=1 / 3),
}


def one(name: str, seed: int) -> tuple[int, float]:
    cv2.setNumThreads(0)
    return followed(Model(), ORDEALS[name](seed))


def main() -> None:
    report = Report()
    with ProcessPoolExecutor() as pool:
        for name in ORDEALS:
            tracks, shown = np.transpose(list(pool.map(partial(one, name), SEEDS)))
            report.note(f"{name}: shown, of its frames", 100 * shown.mean(), f"%; tracks: {tracks.astype(int)}")
            report.check(f"{name}: one track, of {len(SEEDS)}", (tracks == 1).sum(), "", ">=", 0.8 * len(SEEDS))
    report.finish()


if __name__ == "__main__":
    main()
