"""motewatch beside its peers: the same clips, pipeline, tracker and core.

Takes the field set's folder, which holds `train` and `test`. Each step's result is kept in runs/side-by-side, so a run
that is stopped goes on, and deleting a file there repeats its step.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.measuring import measured
from benchmarks.peers import Differences, Mog2, ThroughSahi
from benchmarks.report import Report
from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.datasets.summary import SIZE_NAMES, size_band
from motewatch_trainer.evaluation.running import View, takes_of, watch
from motewatch_trainer.metrics.events import event_scores
from motewatch_trainer.metrics.pool import Findings, Pool, by_domain

WORK = Path(__file__).parents[1] / "runs/side-by-side"
OURS, T_YOLO, LARGE = "motewatch", "Temporal-YOLOv8n", "Temporal-YOLOv8m"
FIXED = "sky-thermal", "sky-visible", "ground"
RATE, TIMED_S, THRESHOLDS = 10, 8, (0.15, 0.25, 0.35, 0.5, 0.65, 0.8)


def _file(name: str, device: str = "cpu") -> Model:
    return Model(WORK / name / "model.onnx", device=device)


PEERS: dict[str, tuple[Callable[..., Model], list[tuple[float, ...]]]] = {
    OURS: (Model, [()]),
    "OpenCV MOG2": (Mog2, [(*some, 12) for some in product((16, 36, 80), (1, 5))]),
    "frame differences": (Differences, [(*some, 20) for some in product((0.2, 0.5), (3, 7, 11))]),
    "YOLOv8n": (partial(_file, "singleframe"), [()]),
    "YOLOv8n through SAHI": (partial(ThroughSahi, WORK / "singleframe/model.onnx"), [(256,), (512,)]),
    T_YOLO: (partial(_file, "t-yolo"), [()]),
    LARGE: (partial(_file, "large"), []),
}
"""How each is made, and the settings among which the training clips choose. One with none is only timed."""


def kept(name: str, make: Callable[[], Any]) -> Any:
    if not (path := WORK / f"{name}.json").exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def train_peers(clips: Path) -> None:
    from benchmarks.learned_peers import command

    for variant in ("t-yolo", "singleframe"):
        if not (WORK / variant / "model.onnx").exists():
            subprocess.run(command(variant, clips, WORK), check=True)
    if not (WORK / "large/model.onnx").exists():  # One step, since its speed does not depend on its weights.
        flags = "--data", WORK / "generated", "--scale", "m", "--max-steps", 1, "--size", 64, "--out", WORK / "large"
        subprocess.run([sys.executable, "-m", "motewatch", "train", "t-yolo", *map(str, flags)], check=True)


def thinned(clip: Clip, most_s: float = np.inf) -> Clip:
    """With only the frames that a live agent would analyse."""
    known = clip.known[clip.known < most_s * clip.fps]
    return replace(clip, covered=known[:: max(int(clip.fps / RATE + 0.5), 1)])


def _watched(name: str, settings: Sequence[float], groups: list[list[View]], clip: Clip) -> list[Findings]:
    cv2.setNumThreads(0)
    only, model = set(clip.known.tolist()), PEERS[name][0](*settings)
    return [found for views in groups for found in watch(model, takes_of(clip), views, only)]


def pools(name: str, settings: Sequence[float], clips: list[Clip], *groups: list[View]) -> list[dict[str, Pool]]:
    """By domain, for each view. Those of a group share one run of the model."""
    with ProcessPoolExecutor() as workers:
        found = list(workers.map(partial(_watched, name, settings, list(groups)), clips))
    return [by_domain(clips, findings) for findings in zip(*found, strict=True)]


def mean_ap(domains: dict[str, Pool]) -> float:
    return float(np.mean([domains[name].centre.average_precision() for name in FIXED]))


def tuned(name: str, clips: list[Clip]) -> tuple[Sequence[float], float]:
    """The settings with the best AP, and the threshold at which those show an operator the best F1."""
    if name == OURS:
        return (), Model().metadata.threshold
    trials, views = [], [View(0.5), *(View(threshold, conf=None) for threshold in THRESHOLDS)]
    for settings in PEERS[name][1]:
        scored, *shown = pools(name, settings, clips, views)
        f1 = [np.mean([domains[domain].centre.f1() for domain in FIXED]) for domains in shown]
        trials.append((mean_ap(scored), settings, THRESHOLDS[int(np.argmax(f1))]))
    return max(trials)[1:]


def accuracy(name: str, settings: Sequence[float], threshold: float, clips: list[Clip]) -> dict[str, Any]:
    tracking, alone = [View(threshold), View(threshold, conf=None)], [View(threshold, raw=True)]
    # Only our model is told by its tracks where to look.
    tracked, shown, raw = pools(name, settings, clips, *([tracking, alone] if name == OURS else [tracking + alone]))
    band = np.concatenate([size_band(shown[at].truth.size_wh[shown[at].counted]) for at in FIXED])
    found = np.concatenate([shown[at].centre.hits > 0 for at in FIXED])
    events = [event_scores(shown[at], 0) for at in (*FIXED, "quiet")]
    return {
        "ap": mean_ap(tracked),
        "ap_alone": mean_ap(raw),
        "domains": {at: tracked[at].centre.average_precision() for at in (*FIXED, "panning")},
        "recall": {f"{SIZE_NAMES[at]} ({np.sum(band == at)})": found[band == at].mean() for at in np.unique(band)},
        "false_events": sum(some["false_events"] for some in events),
        "quiet_events": events[-1]["false_events"],
        "minutes": 60 * sum(some["camera_hours"] for some in events),
    }


def time_one(name: str, settings: list[float], device: str, video: str, out: Path) -> None:
    """From the first result on, with decoding and tracking."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cv2.setNumThreads(0)
    times_s, model = [], PEERS[name][0](*settings, **({} if device == "cpu" else {"device": device}))
    for _ in Detector(model).run(open_recording(Path(video))):
        times_s.append(time.perf_counter())
        if times_s[-1] - times_s[0] > TIMED_S:
            break
    out.write_text(str(1000 * (times_s[-1] - times_s[0]) / (len(times_s) - 1)))


def speed(name: str, settings: Sequence[float], device: str, video: Path) -> dict[str, float]:
    job = json.dumps([name, settings, device, str(video)])
    _, peak_mb = measured([sys.executable, "-m", "benchmarks.side_by_side", out := WORK / "ms.txt", "--time", job])
    return {"ms": float(out.read_text()), "mb": peak_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path)
    parser.add_argument("--device", default="cpu", help="Also time the networks on this, such as cuda.")
    parser.add_argument("--time", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        name, settings, device, video = json.loads(arguments.time)
        return time_one(name, settings, device, video, arguments.field)
    from benchmarks.footage import footage
    from benchmarks.side_by_side_plot import plot

    WORK.mkdir(parents=True, exist_ok=True)
    train_peers(arguments.field / "train")
    training, test = (open_dataset(arguments.field / half).clips for half in ("train", "test"))
    sample = [thinned(clip, 8) for clip in {(c.domain, c.site): c for c in training if c.domain in FIXED}.values()]
    rows: dict[str, dict[str, Any]] = {name: {"settings": ()} for name in PEERS}
    for name in (name for name, (_, choices) in PEERS.items() if choices):
        settings, threshold = kept(f"{name} tuned", partial(tuned, name, sample))
        rows[name] = {"settings": settings, "threshold": threshold}
        rows[name] |= kept(f"{name} accuracy", partial(accuracy, name, settings, threshold, list(map(thinned, test))))
    for name, row in rows.items():
        row |= kept(f"{name} speed", partial(speed, name, row["settings"], "cpu", footage("trees")))
        if arguments.device != "cpu" and "MOG2" not in name and "differences" not in name:
            row[f"{arguments.device}_fps"] = (
                1000 / speed(name, row["settings"], arguments.device, footage("trees"))["ms"]
            )
        print(name, json.dumps(row, indent=2))
    plot(rows, OURS, WORK / "side-by-side.png")
    report = Report()
    report.check(
        f"errors (1 - AP), against {T_YOLO}'s", (1 - rows[OURS]["ap"]) / (1 - rows[T_YOLO]["ap"]), "", "<", 0.5
    )
    return report.finish()


if __name__ == "__main__":
    main()
