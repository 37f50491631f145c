"""What each shortcut costs in recall, by size: scanning only five times a second, and looking at only the best peaks.

The scenes have objects of every size, speed and contrast, down to the faintest that the generator labels.
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.footage import FOLDER
from benchmarks.report import Report
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.judge import SCAN_S
from motewatch_edge.detection.model import Model
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.summary import SIZE_NAMES, size_band
from motewatch_trainer.models import mote
from motewatch_trainer.scenes.camera import Optics
from motewatch_trainer.scenes.presets import any_day, random_landscape
from motewatch_trainer.scenes.scene import Scene
from motewatch_trainer.training.export import export
from motewatch_trainer.training.weights import SHIPPED_WEIGHTS, read_weights
from tests.rig.scoring import pooled

SIZE_WH, DURATION_S, SCENES, MOVERS = (960, 544), 6, 10, 8
SLACK_PERCENT = 3


def scene(seed: int) -> Scene:
    """With few enough objects that glances are used at all."""
    rng = np.random.default_rng([9, seed])
    busy = any_day(rng, Optics.random(rng, DURATION_S), lambda size: random_landscape(rng, size), SIZE_WH, DURATION_S)
    smallest = sorted(busy.movers, key=lambda mover: mover.size_px)[: MOVERS // 2]
    others = [mover for mover in busy.movers if not any(mover is small for small in smallest)]
    return replace(busy, movers=smallest + others[:: max(2 * len(others) // MOVERS, 1)][: MOVERS // 2])


def thorough() -> Model:
    """The shipped model, with a close look at every peak of the scan."""
    weights, path = read_weights(SHIPPED_WEIGHTS), FOLDER / "every-look.onnx"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with patch.multiple(mote, STRONG_PEAK=mote.WEAK_PEAK):
        export(weights.network(), Model().metadata, path)
    return Model(path)


def ways_of_watching() -> dict[str, tuple[Path, float]]:
    """Each is a model and its `scan_s`."""
    usual = Model().path
    return {"by default": (usual, SCAN_S), "always scanning": (usual, 0.0), "all peaks": (thorough().path, SCAN_S)}


def watched(ways: dict[str, tuple[Path, float]], fps: int, seed: int) -> tuple[list[Labels], list[list[Detections]]]:
    cv2.setNumThreads(0)
    frames, labels = zip(*scene(seed).play(DURATION_S, fps), strict=True)
    detectors = (Detector(path, scan_s=scan_s) for path, scan_s in ways.values())
    return list(labels), [[result.detections for result in detector.run(frames)] for detector in detectors]


def main() -> None:
    report, ways = Report(), ways_of_watching()
    for fps in (10, 30):
        with ProcessPoolExecutor() as workers:
            truth, shown = zip(*workers.map(partial(watched, ways, fps), range(SCENES)), strict=True)
        labels = list(chain(*truth))
        pools = [pooled(chain(*found), labels) for found in zip(*shown, strict=True)]
        band = size_band(pools[0].truth.size_wh[pools[0].counted])
        for at in np.unique(band):
            name = f"{fps} fps, {np.sum(band == at)} labels of {SIZE_NAMES[at]} px: recall"
            own, *others = (100 * float(np.mean(pool.centre.hits[band == at] > 0)) for pool in pools)
            for way, recall in zip(list(ways)[1:], others, strict=True):
                report.note(f"{name} {way}", recall, "%")
            report.check(f"{name} by default", own, "%", ">=", round(max(others) - SLACK_PERCENT, 1))
        for way, pool in zip(ways, pools, strict=True):
            report.note(f"{fps} fps: false detections in 100 frames, {way}", 100 * len(pool.centre.false) / len(labels))
    report.finish()


if __name__ == "__main__":
    main()
