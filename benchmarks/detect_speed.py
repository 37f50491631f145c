"""The whole `detect` command on one core, against the bare network of Temporal-YOLOv8n on the same core.

Videos named on the command line are timed in place of the generated ones.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from benchmarks.footage import FOLDER, footage
from benchmarks.measuring import measured
from benchmarks.report import Report
from motewatch_edge.detection.session import open_session
from tests.rig.processes import MOTEWATCH
from tests.rig.yolo import yolo

PEER = FOLDER / "temporal-yolov8n.onnx"
PEER_SHAPE = (1, 3, 1088, 1920)


def export_peer() -> None:
    """YOLOv8n for three grey frames and one class. Its speed does not depend on its weights."""
    peer = yolo("yolov8n.yaml", FOLDER)
    stock, peer.model = peer.model, type(peer.model)("yolov8n.yaml", ch=3, nc=1, verbose=False)
    peer.model.args, peer.model.task = stock.args, stock.task
    with chdir(FOLDER):
        Path(peer.export(format="onnx", imgsz=PEER_SHAPE[2:], simplify=False)).replace(PEER)


def peer_ms() -> float:
    session = open_session(PEER.read_bytes(), PEER, "cpu", threads=1)
    feed, times_s = {"images": np.random.default_rng(0).random(PEER_SHAPE, np.float32)}, []
    for _ in range(13):
        start_s = time.perf_counter()
        session.run(None, feed)
        times_s.append(time.perf_counter() - start_s)
    return 1000 * float(np.median(times_s[2:]))


def decode_ms(video: Path) -> tuple[float, int]:
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        start_s = time.perf_counter()
        frames = sum(1 for _ in container.decode(video=0))
    return 1000 * (time.perf_counter() - start_s) / frames, frames


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    videos = list(map(Path, sys.argv[1:])) or [
        footage("sky"),
        footage("trees"),
        footage("water"),
        footage("trees", noise=8),
    ]
    if not PEER.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # PyTorch's threads stay out of the timing.
            apart.submit(export_peer).result()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    report = Report()
    for video in videos:
        peer, (decode, frames) = peer_ms(), decode_ms(video)
        with TemporaryDirectory() as out:
            taken_s, peak_mb = measured([*MOTEWATCH, "detect", video, "--threads", 1, "--out", out])
        ours = 1000 * taken_s / frames
        report.note(f"{video.name}: Temporal-YOLOv8n's network, a frame", peer, "ms")
        report.note(f"{video.name}: decoding alone, a frame", decode, "ms")
        report.note(f"{video.name}: detect, start-up included, a frame", ours, "ms")
        report.check(f"{video.name}: as fast as the peer", peer / ours, "times", ">=", 20)
        report.check(f"{video.name}: peak memory", peak_mb, "MB", "<", 500)
    report.finish()


if __name__ == "__main__":
    main()
