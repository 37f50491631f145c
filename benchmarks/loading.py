"""t-yolo's loader on one core: against its training step, and against Ultralytics' loader on the same footage.

    python -m benchmarks.loading [DATA]

Ours decodes the videos as it goes. The peer is given each labelled frame already unpacked as a JPEG, and runs with its
default augmentation. Without DATA the footage is generated, at two sizes.
"""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.footage import FOLDER
from benchmarks.report import Report
from motewatch_trainer.datasets.clips import Dataset
from motewatch_trainer.datasets.conversion import convert
from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import VARIANTS
from tests.rig.clips import camera_like, plant
from tests.rig.datasets import labelled

_BATCHES, _STEPS, _PEER_FRAMES = 600, 5, 600


def generated(size_wh: tuple[int, int], bits_per_s: int) -> Path:
    """Ten seconds of trees in wind at 30 frames a second, with a key frame every two. It is kept in runs/."""
    folder = FOLDER / "labelled-{}x{}".format(*size_wh)
    if not (folder / "clips.csv").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        crossings_s = [(float(start_s), 8.0) for start_s in range(-6, 10, 2)]
        clip = plant(
            folder.with_suffix(".mp4"), crossings_s, 10, size_wh, 30, "trees", 11, camera_like(30, bits_per_s, 2), 3
        )
        labelled(folder, clip, "abcdefgh")
    return folder


def own_batches(plan: Plan, reuse: float) -> Iterator[Any]:
    settings = plan.settings.model_copy(update={"reuse": reuse})
    return plan.family.batches(plan.mix, plan.blueprint.stack, settings, plan.device, 0)


def peer_batches(plan: Plan, folder: Path) -> Iterator[Any]:
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset

    every = max(sum(len(clip.known) for clip in plan.mix.clips) // _PEER_FRAMES, 1)
    convert(Dataset(folder, [replace(clip, split="") for clip in plan.mix.clips]), "yolo", folder / "yolo", every)
    for path in (folder / "yolo/images").iterdir():  # At the quality that frames are usually unpacked at.
        cv2.imwrite(str(path), np.asarray(cv2.imread(str(path))), [cv2.IMWRITE_JPEG_QUALITY, 90])
    batch, data = plan.settings.batch, {"names": {0: "object"}, "nc": 1, "channels": 3}
    pictures = build_yolo_dataset(get_cfg(overrides={"imgsz": plan.settings.size}), folder / "yolo/images", batch, data)
    for indices in np.random.default_rng(0).integers(len(pictures), size=(2 * _BATCHES, batch)).tolist():
        yield pictures.collate_fn([pictures[index] for index in indices])


def seconds_each(items: Iterator[Any], warm_up: int, count: int) -> float:
    sum(1 for _ in islice(items, warm_up))
    started_s = time.perf_counter()
    done = sum(1 for _ in islice(items, count))
    return (time.perf_counter() - started_s) / done


def measure(name: str, data: Path, size: int, report: Report) -> None:
    with TemporaryDirectory() as scratch:
        given = {"out": scratch, "data": data, "size": size, "workers": 0, "device": "cpu"}
        plan = Plan.make(VARIANTS["t-yolo"], TrainSettings.model_validate(given))
        batches = own_batches(plan, plan.settings.reuse)
        ours_s = seconds_each(batches, 10, _BATCHES)
        network, ready = plan.network(), iter(list(islice(batches, _STEPS + 2)))
        step_s = seconds_each(Learner(network, plan.settings).fit(partial(plan.family.loss, network), ready), 2, _STEPS)
        fresh_s = seconds_each(own_batches(plan, reuse=1), 10, _BATCHES // 2)
        peer_s = seconds_each(peer_batches(plan, Path(scratch)), 10, _BATCHES // 4)
    name, batch = f"{name} at {size} px", plan.settings.batch
    report.note(f"{name}: ours", batch / ours_s, "samples a second")
    report.note(f"{name}: ours with reuse 1", batch / fresh_s, "samples a second")
    report.note(f"{name}: Ultralytics", batch / peer_s, "samples a second")
    report.check(f"{name}: times as fast", peer_s / ours_s, "", ">=", 2)
    report.check(f"{name}: loading, of a step", 100 * ours_s / (ours_s + step_s), "%", "<", 20)


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    report, sets = Report(), {path: Path(path) for path in sys.argv[1:]}
    for name, data in (
        sets or {"640x512": generated((640, 512), 10**6), "1080p": generated((1920, 1080), 5 * 10**6)}
    ).items():
        measure(name, data, VARIANTS["t-yolo"].settings["size"], report)
    report.finish()


if __name__ == "__main__":
    main()
