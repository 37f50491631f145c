import json
from pathlib import Path

import hotcoco
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.geometry import bounds, turned
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.metrics.pool import Findings, Pool
from motewatch_trainer.metrics.standard import standard_scores
from tests.rig.datasets import picture, save
from tests.rig.processes import motewatch


def pool(truth, found, oriented=True):
    """Rows of picture, class, centre x and y, width, height, degrees, and then a label's kind or a score."""

    def parts(rows):
        rows = np.array(rows, float).reshape(-1, 8)
        corners = turned(np.hstack([rows[:, 2:4] - rows[:, 4:6] / 2, rows[:, 2:4] + rows[:, 4:6] / 2]), rows[:, 6])
        return *rows[:, :2].astype(int).T, bounds(corners), corners if oriented else None, rows[:, 7]

    frames, class_id, xyxy, corners, kind = parts(truth)
    timeline = Timeline.of(frames, Labels(xyxy, kind.astype(int), frames * 0 - 1, class_id, corners), frames)
    frames, class_id, xyxy, corners, score = parts(found)
    detections = Detections(xyxy, score, class_id, frames * 0 - 1, corners=corners)
    return Pool([Clip("a", Path(), timeline, length=10)], [Findings(frames, detections)])


def crowded(seed, oriented):
    """Boxes on top of each other, each detected up to three times, and sometimes as another class."""
    rng = np.random.default_rng(seed)
    truth = np.column_stack(
        [
            *(rng.integers(0, top, 150) for top in (4, 3)),
            rng.uniform(40, 70, (150, 2)),
            rng.uniform(6, 40, (150, 2)),
            rng.uniform(-180, 180, 150) * oriented,
            rng.choice([Kind.LOOSE] * 6 + [Kind.IGNORED] * (not oriented), 150),
        ]
    )
    found = truth.repeat(rng.integers(0, 4, 150), axis=0)
    found[:, 2:7] += rng.normal(0, [1, 1, 1, 1, 6 * oriented], (len(found), 5))
    found[:, 1], found[:, 7] = np.where(rng.random(len(found)) < 0.1, 0, found[:, 1]), rng.random(len(found))
    return truth, found


def as_coco(rows):
    return [
        {"id": at + 1, "image_id": int(image), "category_id": int(kind), "area": w * h, "score": last}
        | {"bbox": [x - w / 2, y - h / 2, w, h], "obb": [x, y, w, h, np.radians(degrees)]}
        | {"iscrowd": int(last == Kind.IGNORED)}
        for at, (image, kind, x, y, w, h, degrees, last) in enumerate(rows.tolist())
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("oriented", [False, True])
def test_ap_is_that_of_pycocotools_when_upright_and_of_hotcoco_when_oriented(seed, oriented):
    truth, found = crowded(seed, oriented)
    images, classes = [{"id": at, "width": 99, "height": 99} for at in range(4)], [0, 1, 2]
    data = {"info": {}, "images": images, "categories": [{"id": at, "name": f"{at}"} for at in classes]}
    data["annotations"] = as_coco(truth)
    if oriented:
        theirs = hotcoco.COCOeval(labels := hotcoco.COCO(data), labels.load_res(as_coco(found)), "obb")
    else:
        (labels := COCO()).dataset = data
        labels.createIndex()
        theirs = COCOeval(labels, labels.loadRes(as_coco(found)), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    precision = np.array(theirs.eval["precision"])[..., 0, -1]
    ours = standard_scores(pool(truth, found, oriented), by_class=True)
    assert 0.2 < ours.ap < 0.6
    assert (ours.ap, ours.ap50, ours.ap75) == pytest.approx([precision[at].mean() for at in (..., 0, 5)], abs=1e-9)
    assert [row.ap for _, row in ours.classes] == pytest.approx(precision.mean(axis=(0, 1)), abs=1e-9)
    assert ours.curve == pytest.approx(precision[0].mean(axis=1), abs=1e-9)


def test_a_box_at_the_wrong_angle_is_a_miss_although_its_bounds_are_right():
    truth, found = [(0, 0, 50, 50, 40, 8, 45, Kind.LOOSE)], [(0, 0, 50, 50, 40, 8, -45, 0.9)]
    assert [standard_scores(pool(truth, found, oriented), True).ap for oriented in (True, False)] == [0, 1]


def test_precision_and_recall_are_taken_where_f1_is_best():
    truth = [(0, 0, x, 50, 9, 9, 0, Kind.LOOSE) for x in (20, 40, 60, 80, 100)]
    guesses = [(20, 0.9), (20, 0.85), (40, 0.8), (60, 0.7), *[(300, 0.5)] * 9, (80, 0.1)]
    scores = standard_scores(pool(truth, [(0, 0, x, 50, 9, 9, 0, score) for x, score in guesses]), True)
    assert (scores.precision, scores.recall, scores.threshold) == (3 / 4, 3 / 5, 0.7)
    assert standard_scores(pool(truth, []), True)[1:7] == (0, 0, 0, 0, 0, None)
    assert standard_scores(pool([], []), True).ap is None


@pytest.mark.parametrize(("x", "ap"), [(99, 1), (101, 0.5)])
def test_a_stray_detection_half_inside_a_region_is_excused_whatever_its_class(x, ap):
    truth = [(0, 0, 50, 50, 100, 100, 0, Kind.REGION), (0, 1, 300, 50, 9, 9, 0, Kind.LOOSE)]
    found = [(0, 1, x, 50, 10, 10, 0, 0.9), (0, 1, 300, 50, 9, 9, 0, 0.5)]
    assert standard_scores(pool(truth, found), True).ap == ap


def test_a_picture_may_have_thousands_of_objects():
    boxes = [(0, 0, 12 * x, 12 * y, 9, 9, 30) for x in range(1, 51) for y in range(1, 51)]
    assert standard_scores(pool([(*box, Kind.LOOSE) for box in boxes], [(*box, 0.5) for box in boxes]), True).ap == 1


def test_eval_scores_saved_oriented_results_by_class(tmp_path):
    picture(tmp_path, "data/images/a.png")
    corners = {"<b>": [[10, 20], [20, 10], [40, 30], [30, 40]], "ship": [[60, 20], [70, 10], [90, 30], [80, 40]]}
    rows = (f"{' '.join(map(str, np.ravel(points)))} {name} 0\n" for name, points in corners.items())
    save(tmp_path, "data/labelTxt/a.txt", "".join(rows))
    corners["ship"] = [[60, 30], [80, 10], [90, 20], [70, 40]]
    found = [
        {"xyxy": bounds(np.array([points]))[0].tolist(), "corners": points, "score": 1, "class": name, "track_id": -1}
        for name, points in corners.items()
    ]
    save(tmp_path, "results/a.jsonl", json.dumps({"frame": 0, "detections": found}))
    lines = motewatch("eval", "data", "--results", "results", cwd=tmp_path).stdout.splitlines()
    assert [line.split()[:4] for line in lines[-4:]] == [
        ["by", "overlap,", "oriented", "labels"],
        ["all", "2", "0.500", "0.500"],
        ["<b>", "1", "1.000", "1.000"],
        ["ship", "1", "0.000", "0.000"],
    ]
    assert "<td>&lt;b&gt;<td>1<td>1.000" in (tmp_path / "data.eval.html").read_text()
