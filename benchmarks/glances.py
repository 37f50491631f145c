"""What scanning only five times a second costs in recall, by size: the same generated scenes with and without it.

The scenes have objects of every size, speed and contrast, down to the faintest that the generator labels.
"""

from dataclasses import replace

import cv2
import numpy as np

from benchmarks.report import Report
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.judge import SCAN_S, Judge
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stacker
from motewatch_trainer.datasets.labels import Labels
from motewatch_trainer.datasets.summary import SIZE_NAMES, size_band
from motewatch_trainer.scenes.camera import Optics
from motewatch_trainer.scenes.presets import any_day, random_landscape
from motewatch_trainer.scenes.scene import Scene
from tests.rig.scoring import pooled

SIZE_WH, DURATION_S, SCENES, MOVERS = (960, 544), 6, 12, 8


def scene(seed: int) -> Scene:
    """With few enough objects that glances are used at all."""
    rng = np.random.default_rng([9, seed])
    busy = any_day(rng, Optics.random(rng, DURATION_S), lambda size: random_landscape(rng, size), SIZE_WH, DURATION_S)
    smallest = sorted(busy.movers, key=lambda mover: mover.size_px)[: MOVERS // 2]
    others = [mover for mover in busy.movers if not any(mover is small for small in smallest)]
    return replace(busy, movers=smallest + others[:: max(2 * len(others) // MOVERS, 1)][: MOVERS // 2])


def main() -> None:
    cv2.setNumThreads(0)
    model, report = Model(), Report()
    for fps in (10, 30):
        truth, shown = list[Labels](), {0.0: list[Detections](), SCAN_S: list[Detections]()}
        for seed in range(SCENES):
            frames, labels = zip(*scene(seed).play(DURATION_S, fps), strict=True)
            judges = {scan_s: Judge(scan_s=scan_s) for scan_s in shown}
            for stack in Stacker(model.metadata.stack).run(frames):
                for scan_s, judge in judges.items():
                    shown[scan_s].append(judge(model, stack).detections)
            truth += labels
        every, some = (pooled(found, truth) for found in shown.values())
        band = size_band(every.truth.size_wh[every.counted])
        for at in np.unique(band):
            name, sized = f"{fps} fps, {SIZE_NAMES[at]} px", band == at
            full, glanced = (100 * float(np.mean(pool.centre.hits[sized] > 0)) for pool in (every, some))
            report.note(f"{name}: recall of {sized.sum()} labels, always scanning", full, "%")
            report.check(f"{name}: recall by default", glanced, "%", ">=", round(full - 3, 1))
        for title, pool in (("always scanning", every), ("by default", some)):
            report.note(
                f"{fps} fps: false detections in 100 frames, {title}", 100 * len(pool.centre.false) / len(truth)
            )
    report.finish()


if __name__ == "__main__":
    main()
