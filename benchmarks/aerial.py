"""Plain YOLOv8n-obb and MoonNet beside Ultralytics' own trainer, at one budget on one core. It takes about an hour.

Whatever has been trained in the folder already is kept. Further runs, such as YOLC's, can be named to join the table.
"""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.aerial_peer import predictor, train_peer
from benchmarks.report import Report
from motewatch_edge.arrays import Image
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.geometry import area, shared_area
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.evaluation.running import SCORED_CONF, View, takes_of, watch
from motewatch_trainer.metrics.pool import Findings, Pool
from motewatch_trainer.metrics.standard import StandardScores, standard_scores
from motewatch_trainer.samples.mix import read_mix
from motewatch_trainer.training.pretrained import open_weights
from motewatch_trainer.training.settings import TrainSettings
from tests.rig.processes import MOTEWATCH, ROOT

SIZE_PX, BATCH, EPOCHS, LEARNING_RATE = 416, 4, 10, 0.002
OURS = {"plain": "none", "moonnet": "3"}
PEER_WEIGHTS = "ultralytics/run/weights/best.pt"


def train(data: Path, out: Path, pictures: int) -> None:
    if not (out / PEER_WEIGHTS).exists():
        train_peer(data, out / "ultralytics", SIZE_PX, BATCH, EPOCHS, LEARNING_RATE)
    budget = {"size": SIZE_PX, "batch": BATCH, "max-steps": EPOCHS * math.ceil(pictures / BATCH)}
    for name, attention in OURS.items():
        if not (out / name / "model.onnx").exists():
            given = budget | {"learning-rate": LEARNING_RATE, "attention": attention, "data": data, "out": out / name}
            command = [*MOTEWATCH, "train", "moonnet", *(f"--{flag}={value}" for flag, value in given.items())]
            # Like the peer, it keeps its last weights, so that no checkpoint is chosen on what is reported.
            subprocess.run(
                command, check=True, env=os.environ | {"MOTEWATCH_VALIDATIONS": "1", "MOTEWATCH_WORKERS": "0"}
            )
    if not (exported := out / "ultralytics/model.onnx").exists():
        subprocess.run([*MOTEWATCH, "export", out / PEER_WEIGHTS, "--out", exported], check=True)


def picture_of(clip: Clip) -> Image:
    return next(iter(clip.recording)).bgr()


def stack_of(model: Model, image: Image) -> Stack:
    return next(Stacker(model.metadata.stack).run([Frame.from_array(image, 0)]))


def show(name: str, scores: StandardScores) -> float:
    figures = (f"{key} {getattr(scores, key):.3f}" for key in ("ap", "ap50", "ap75", "precision", "recall"))
    print(f"{name:34}", *figures, "; ap50 by class", *(f"{one.ap50:.3f}" for _, one in scores.classes), flush=True)
    return scores.ap50 or 0


def score(name: str, clips: list[Clip], found: list[Findings]) -> float:
    """Oriented boxes are also scored by their upright bounds, which is all that YOLC can be compared on."""
    ap50 = show(name, scores := standard_scores(Pool(clips, found), by_class=True))
    if scores.oriented:
        upright = [Findings(one.frames, replace(one.detections, corners=None)) for one in found]
        show("  as upright bounds", standard_scores(Pool(clips, upright), by_class=True))
    return ap50


def agreeing(ours: Detections, theirs: Detections) -> int:
    """How many of theirs we have too: in the same class, at an IoU over 0.99, and with a score within 0.001."""
    shared = shared_area(theirs.outline[:, None], ours.outline)
    same = shared > 0.99 * (area(theirs.outline)[:, None] + area(ours.outline) - shared)
    same &= (theirs.class_id[:, None] == ours.class_id) & (np.abs(theirs.score[:, None] - ours.score) < 0.001)
    return int(same.any(axis=1).sum())


def accuracy(report: Report, out: Path, runs: list[Path], clips: list[Clip]) -> None:
    predict, images = predictor(out / PEER_WEIGHTS, SCORED_CONF), list(map(picture_of, clips))
    found = [Findings(np.zeros(len(one), int), one) for one in map(predict, images)]
    peer_ap50 = score("Ultralytics' trainer and predictor", clips, found)
    own = list(csv.DictReader((out / "ultralytics/run/results.csv").read_text().splitlines()))[-1]
    assert int(own["epoch"]) == EPOCHS, f"The peer's run was cut short. Delete {out / 'ultralytics'}."
    print(f"{'  by its own validator':34} ap {own['metrics/mAP50-95(B)']} ap50 {own['metrics/mAP50(B)']}")
    for run in runs:
        model = Model(run / "model.onnx")
        view = View(model.metadata.threshold, raw=True)
        ap50 = score(run.name, clips, [watch(model, takes_of(clip), [view])[0] for clip in clips])
        if run.name == "plain":
            report.check("AP50 of plain, less the peer's", 100 * (ap50 - peer_ap50), "points", ">=", -3)

    # It pads all round with grey, and we pad below with the edge. So the pictures are cut to need no padding.
    model, counts = Model(out / "ultralytics/model.onnx"), np.zeros(3)
    for image in images:
        height = image.shape[0] * SIZE_PX // image.shape[1] // 32 * 32
        image = image[: round(height * image.shape[1] / SIZE_PX)]
        ours, theirs = model.detect(stack_of(model, image)), predict(image)
        counts += agreeing(ours := ours[ours.score > SCORED_CONF], theirs), len(ours), len(theirs)
    print("From the peer's weights, {:.0f} boxes agree, of our {:.0f} and its {:.0f}.".format(*counts))
    report.check("the same boxes", 100 * counts[0] / counts[1:].max(), "%", ">=", 99)


def cost(run: Path, clips: list[Clip]) -> None:
    """FLOPs are those of one pass, at two to a multiply-add. Time is CPU time, from a decoded picture to its boxes."""
    network, model = open_weights(run).network(), Model(run / "model.onnx")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(*torch.zeros(len(model.metadata.stack.plane_names), 1, 1, 640, 640, dtype=torch.uint8))
    times_ms = []
    for clip in clips[::10]:
        image, started_s = picture_of(clip), time.process_time()
        model.detect(stack_of(model, image))
        times_ms.append(1000 * (time.process_time() - started_s))
    print(
        f"{run.name:34} {sum(map(torch.numel, network.parameters())):,} parameters,",
        f"{counter.get_total_flops() / 1e9:.3f} GFLOPs at 640 px, {statistics.median(times_ms):.1f} ms a picture,",
        f"trained for {json.loads((run / 'run.json').read_text())['steps']} steps",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a dataset with oriented boxes, and train and val folders")
    parser.add_argument("runs", type=Path, nargs="*")
    parser.add_argument("--out", type=Path, default=ROOT / "runs/benchmarks/aerial")
    parser.add_argument("--only", choices=["train", "accuracy", "cost"])
    given, report = parser.parse_args(), Report()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    mix = read_mix(TrainSettings(out=given.out, data=given.data, keep_classes=True, boxes="oriented"))
    runs, clips = [*(given.out / name for name in OURS), *given.runs], list(mix.validation)
    if given.only in (None, "train"):
        train(given.data, given.out, len(mix.clips))
    if given.only in (None, "accuracy"):
        accuracy(report, given.out, [given.out / "ultralytics", *runs], clips)
    if given.only in (None, "cost"):
        for run in runs:
            cost(run, clips)
    report.finish()


if __name__ == "__main__":
    main()
