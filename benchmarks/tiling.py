"""Tiled detection beside SAHI, with the same weights, tiles, overlap and cores: on DOTA's pictures, and a mosaic.

Takes a YOLOv8-obb .pt file, and a folder with DOTA's `images` and `labelTxt`.
"""

import argparse
import json
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import motewatch
from benchmarks.measuring import measured
from benchmarks.report import Report
from benchmarks.tiling_peer import CONF, CORES, OVERLAP, TILE_PX, sliced, table_of
from motewatch_edge.arrays import Floats
from motewatch_edge.detection.geometry import area, bounds, meet, shared_area
from motewatch_edge.video.pictures import list_pictures
from tests.rig.processes import MOTEWATCH
from tests.rig.yolo import yolo

OVERLAP_PX = int(OVERLAP * TILE_PX)
MOSAIC_PX, SMALL_PICTURES = 10_000, 300
PEER, PEER_ONNX, OURS, OURS_STOCK = "SAHI", "SAHI, Ultralytics' ONNX", "motewatch", "motewatch, Ultralytics' ONNX"
PEER_TILES = "SAHI, without its pass over the whole picture"

_ROUNDS, _REPEATS = 3, 4


def matched(first: Floats, second: Floats) -> int:
    """How many pair off, one to one, in the same class and at an IoU of a half. Rows are a class and four corners."""
    ours, theirs = (table[:, 1:].reshape(-1, 4, 2) for table in (first, second))
    row, column = np.nonzero(meet(bounds(ours)[:, None], bounds(theirs)))
    shared = shared_area(ours[row], theirs[column])
    same = (3 * shared >= area(ours)[row] + area(theirs)[column]) & (first[row, 0] == second[column, 0])
    pairs = csr_array((same[same], (row[same], column[same])), shape=(len(first), len(second)))
    return int((maximum_bipartite_matching(pairs) >= 0).sum())


def compare(title: str, first: Sequence[Floats], second: Sequence[Floats]) -> None:
    both, counts = sum(map(matched, first, second, strict=True)), [sum(map(len, side)) for side in (first, second)]
    print(f"{title}: {both} in common, {' and '.join(f'{both / max(n, 1):.1%} of {n}' for n in counts)}", flush=True)


def labels_of(picture: Path, classes: Sequence[str]) -> Floats:
    rows = (line.split() for line in (picture.parents[1] / f"labelTxt/{picture.stem}.txt").read_text().splitlines())
    known = [name.replace(" ", "-") for name in classes]
    return np.array([[known.index(row[8]), *row[:8]] for row in rows if row[8:] and row[8] in known], float)


def detector(model: Path) -> Callable[[Path], Floats]:
    loaded = motewatch.Model(model, CORES, tile_px=TILE_PX, overlap_px=OVERLAP_PX)

    def detect(picture: Path) -> Floats:
        found = next(motewatch.detect(picture, model=loaded, conf=CONF)).detections
        return np.column_stack([found.class_id, found.outline.reshape(-1, 8)])

    return detect


def pictures_as_they_are(report: Report, pictures: Sequence[Path], weights: Path, own: Path, stock: Path) -> None:
    """From a picture's file to its boxes, with the models loaded and warm."""
    contenders: dict[str, Callable[[Path], Any]] = {
        PEER: sliced(weights),
        PEER_TILES: sliced(weights, perform_standard_pred=False),
        PEER_ONNX: sliced(stock),
        OURS_STOCK: detector(stock),
        OURS: detector(own),
    }
    ours, classes = list(map(contenders[OURS], pictures)), motewatch.Model(own).metadata.classes
    compare("motewatch, and the labels", ours, labels := [labels_of(picture, classes) for picture in pictures])
    for name in (PEER, PEER_TILES):
        theirs = [table_of(contenders[name](picture)) for picture in pictures]
        compare(f"{name}, and the labels", theirs, labels)
        compare(f"motewatch, and {name}", ours, theirs)
    times_s: dict[str, list[float]] = {name: [] for name in contenders}
    for name in [name for _ in range(_ROUNDS) for name in contenders for _ in range(_REPEATS)]:
        started_s = time.perf_counter()
        for picture in pictures:
            contenders[name](picture)
        times_s[name].append((time.perf_counter() - started_s) / len(pictures))
    each_s = {name: statistics.median(own_s) for name, own_s in times_s.items()}
    for name, taken_s in each_s.items():
        report.note(f"{name}: a picture", 1000 * taken_s, "ms")
    report.note("the runtime's part: SAHI on PyTorch, to SAHI on ONNX", 100 * each_s[PEER] / each_s[PEER_ONNX], "%")
    report.note(
        "the tiling's part: SAHI to motewatch, on one ONNX file", 100 * each_s[PEER_ONNX] / each_s[OURS_STOCK], "%"
    )
    report.check("speed, beside SAHI's", 100 * each_s[PEER] / each_s[OURS], "%", ">=", 200)


def write_mosaic(pictures: Sequence[Path], path: Path) -> None:
    mosaic, images, top = np.zeros((MOSAIC_PX, MOSAIC_PX, 3), np.uint8), cycle(pictures), 0
    while top < MOSAIC_PX:
        image = cv2.imread(str(next(images)))
        assert image is not None
        row = np.tile(image, (1, MOSAIC_PX // image.shape[1] + 1, 1))[: MOSAIC_PX - top, :MOSAIC_PX]
        mosaic[top : top + len(row)], top = row, top + len(row)
    cv2.imwrite(str(path), mosaic)


def whole_commands(report: Report, pictures: Sequence[Path], weights: Path, own: Path) -> None:
    """Start-up included."""
    folder = weights.parent
    write_mosaic(pictures, mosaic := folder / "mosaic.png")
    detect = [*MOTEWATCH, "detect", "--model", own, "--conf", CONF, "--threads", CORES, "--out", folder / "out"]
    tiled = [*detect, mosaic, "--tile", TILE_PX, "--overlap", OVERLAP_PX]
    runs = {
        PEER: measured([MOTEWATCH[0], "-m", "benchmarks.tiling_peer", weights, mosaic, folder / "peer.npy"]),
        OURS: measured(tiled),
        "motewatch --render": measured([*tiled, "--render"]),
    }
    for name, (taken_s, peak_mb) in runs.items():
        report.note(f"mosaic, {name}", taken_s, f"s, {peak_mb:.0f} MB")
    classes = motewatch.Model(own).metadata.classes
    found = json.loads((folder / "out/mosaic.jsonl").read_text())["detections"]
    ours = np.array([[classes.index(one["class"]), *np.ravel(one["corners"])] for one in found]).reshape(-1, 9)
    compare("mosaic, motewatch and SAHI", [ours], [np.load(folder / "peer.npy")])
    report.check("mosaic, speed beside SAHI's", 100 * runs[PEER][0] / runs[OURS][0], "%", ">=", 200)
    report.check("mosaic, peak memory with --render", runs["motewatch --render"][1], "MB", "<", 2000)

    (folder / "small").mkdir()
    image = cv2.imread(str(pictures[0]))
    assert image is not None
    for index in range(SMALL_PICTURES):
        cv2.imwrite(str(folder / f"small/{index}.jpg"), image[index : index + TILE_PX, index : index + TILE_PX])
    taken_s, _ = measured([*detect, folder / "small"])
    report.note(f"a folder of {SMALL_PICTURES} pictures of one tile each", SMALL_PICTURES / taken_s, "a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("dota", type=Path)
    given, report = parser.parse_args(), Report()
    pictures = list_pictures(given.dota / "images")
    with TemporaryDirectory() as name:
        weights, own = Path(shutil.copy(given.weights, Path(name, "weights.pt"))), Path(name, "own.onnx")
        measured([*MOTEWATCH, "export", weights, "--out", own, "--size", TILE_PX, "--tile-px", TILE_PX])
        stock = Path(yolo(str(weights), weights.parent).export(format="onnx", imgsz=TILE_PX, simplify=False))
        pictures_as_they_are(report, pictures, weights, own, stock)
        whole_commands(report, pictures, weights, own)
    report.finish()


if __name__ == "__main__":
    main()
