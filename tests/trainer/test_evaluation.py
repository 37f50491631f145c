import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from motewatch.batch import Batch, DetectSettings
from motewatch_edge.detection.detections import Detections
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.errors import DataError
from motewatch_trainer.evaluation.run import EvalSettings, evaluate
from motewatch_trainer.evaluation.scores import domain_scores
from motewatch_trainer.metrics.coco import coco_scores
from motewatch_trainer.metrics.matching import match
from motewatch_trainer.metrics.pool import Findings, Pool
from tests.rig.datasets import SHARED, labelled
from tests.rig.processes import motewatch


def pool(truth, found, length=100, **facts):
    """Labels are frame, x, y, side, kind and track; detections are frame, x, y, side, score and track."""
    (frames, boxes, kind, track), (seen, guesses, score, ids) = (
        (
            rows[:, 0].astype(int),
            np.hstack([rows[:, 1:3] - rows[:, 3:4] / 2, rows[:, 1:3] + rows[:, 3:4] / 2]),
            rows[:, 4],
            rows[:, 5].astype(int),
        )
        for rows in (np.array(side, float).reshape(-1, 6) for side in (truth, found))
    )
    timeline = Timeline.of(frames, Labels(boxes, kind.astype(int), track, frames * 0), frames)
    clip = Clip("a", Path(), timeline, length=length, fps=10, **facts)
    return Pool([clip], [Findings(seen, Detections(guesses, score, seen * 0, ids))])


def test_the_centre_and_lenient_rules():
    truth = [(0, 11, 11, 2, Kind.LOOSE, -1), (0, 51, 51, 9, Kind.LOOSE, -1), (0, 91, 91, 2, Kind.IGNORED, -1)]
    scored = pool(
        truth, [(0, x, y, 2, s, -1) for x, y, s in [(18, 11, 0.9), (11, 11, 0.5), (19, 11, 0.95), (91, 91, 1)]]
    )
    assert (scored.centre.hits.tolist(), scored.centre.false.tolist()) == ([0.9, 0], [0.95])
    scores = domain_scores(scored, False, 0)
    assert (scores["ap"], scores["lenient_ap"], scores["recall"]) == (0.25, 0.5, 0.5)
    assert {size: row["ap"] for size, row in scores["sizes"].items()} == {"0-4": 0.5, "8-16": 0}


def test_regions_unlabelled_frames_and_unscored_ones_count_neither_way():
    truth = [(1, 200, 200, 300, Kind.REGION, -1), (1, 100, 100, 4, Kind.LOOSE, -1), (0, 9, 9, 4, Kind.LOOSE, -1)]
    found = [(frame, 300, 300, 3, 0.1 * (frame + 1), -1) for frame in range(4)]
    scored = pool(truth, found, covered=np.array([0, 1, 3]), scored=range(1, 9))
    for curve in (scored.centre, scored.lenient):
        assert (curve.hits.tolist(), curve.false.tolist()) == ([], [0.4])


def test_tracks_false_events_and_delay():
    truth = [(frame, x, 50, 4, Kind.LOOSE, x) for frame in range(10, 60) for x in (50, 150)]
    late = [(frame, 50, 50, 4, 0.9, 1) for frame in range(22, 60)]
    unconfirmed = [(frame, 150, 50, 4, 0.9, -1) for frame in range(10, 60)]
    passing = [(frame, 10 * frame, 50, 4, 0.9, 2) for frame in range(12, 40)]
    scores = domain_scores(pool(truth, late + unconfirmed + passing, length=600), False, lookahead_s=0.5)
    assert (scores["tracks"], scores["tracks_found"], scores["false_events"]) == (2, 1, 1)
    assert (scores["false_events_per_camera_hour"], scores["time_to_first_alert_s"]) == pytest.approx((60, 1.7))


@given(st.integers(0, 10**6), st.integers(0, 40), st.integers(0, 40))
def test_matching_misses_no_pair(seed, labels, detections):
    rng = np.random.default_rng(seed)
    (a, at), (b, bt) = (
        (np.hstack([xy := rng.integers(0, 80, (n, 2)), xy + rng.geometric(0.07, (n, 2))]), rng.integers(0, 3, n))
        for n in (labels, detections)
    )
    truth, found = (Labels.from_rows(np.column_stack([x, np.ones((len(x), 2))])) for x in (a, b))
    a, b, same = truth.grown().xyxy[:, None], found.grown().xyxy, at[:, None] == bt
    inside = ((found.centre_xy >= a[..., :2]) & (found.centre_xy <= a[..., 2:])).all(axis=2)
    shared = (np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])).clip(0).prod(axis=2)
    iou = shared / (truth.grown().size_wh.prod(axis=1)[:, None] + found.grown().size_wh.prod(axis=1) - shared)
    for pairs, expected in zip(match(truth, at, found, bt), (inside, iou >= 0.01), strict=True):
        assert sorted(zip(*pairs, strict=True)) == sorted(zip(*np.nonzero(expected & same), strict=True))


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("each", [1, 10, 130])
def test_coco_ap_is_that_of_pycocotools(each, by_class):
    rng = np.random.default_rng(each)
    truth = np.column_stack(
        [np.arange(200) // each, rng.uniform(5, 60, (200, 3)), rng.choice([2, 2, 3], 200), [-1] * 200]
    )
    found = np.column_stack([truth[:, 0], truth[:, 1:4] + rng.normal(0, 1, (200, 3)), rng.random(200), truth[:, 5]])
    scored = pool(truth, found, length=200)
    for boxes in (scored.truth, scored.found):
        boxes.class_id[:] = rng.random(200) < 0.3

    def entries(boxes, **more):
        ltwh, classes = np.hstack([boxes.xyxy[:, :2], boxes.size_wh]).tolist(), boxes.class_id * by_class
        return [
            {"id": at + 1, "image_id": at // each, "category_id": classes[at], "bbox": box, "area": box[2] * box[3]}
            | {name: values[at] for name, values in more.items()}
            for at, box in enumerate(ltwh)
        ]

    labels = COCO()
    labels.dataset = {"info": {}, "images": [{"id": at} for at in range(200)], "categories": [{"id": 0}, {"id": 1}]}
    labels.dataset["annotations"] = entries(scored.truth, iscrowd=~scored.truth.counted)
    labels.createIndex()
    theirs = COCOeval(labels, labels.loadRes(entries(scored.found, score=scored.found.score)), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    overall, *by_size = coco_scores(scored, by_class)
    assert (*overall, by_size[4].ap) == pytest.approx(theirs.stats[[0, 1, 2, 4]], abs=1e-9)


def test_a_model_and_its_saved_results_score_alike_and_the_report_stands_alone(tmp_path, clip):
    data = labelled(tmp_path / "data", clip, ["<b>"])
    with (data / "<b>.txt").open("a") as file:
        file.write("50,9,5,5,4,4,1,1,1\n")
    result = motewatch("eval", data, "--json", cwd=tmp_path)
    direct = json.loads(result.stdout)["domains"]["own"]
    assert (direct["ap"] > 0.9, direct["tracks"], direct["tracks_found"], direct["false_events"]) == (True, 4, 3, 0)
    for name in ("mot", "csv", "jsonl"):
        Batch(DetectSettings(sources=[str(data / "<b>.mp4")], conf=0.01, format=name, out=tmp_path / name)).run()
        saved = evaluate(EvalSettings(data=data, results=tmp_path / name))["domains"]["own"]
        saved["time_to_first_alert_s"] += 0.5
        for key in ("ap", "lenient_ap", "coco_ap50", "tracks_found", "time_to_first_alert_s"):
            assert saved[key] == pytest.approx(direct[key], abs=0.002)
    page = (tmp_path / "data.eval.html").read_text()
    assert ("<polyline" in page, "&lt;b&gt;, frame 50" in page, "<b>" in page, "http:" in page) == (1, 1, 0, 0)
    assert page.count('src="') == page.count('src="data:image/jpeg') >= 3
    with pytest.raises(DataError, match="no results for '<b>'"):
        evaluate(EvalSettings(data=data, results=tmp_path))
    (tmp_path / "mot/<b>.txt").write_text("1,1,5,5,4,4,0.5\n121,1,5,5,4,4,0.5\n")
    with pytest.raises(DataError, match="line 2: the clip has only 120 frames"):
        evaluate(EvalSettings(data=data, results=tmp_path / "mot"))


@pytest.mark.skipif(not SHARED.exists(), reason="the field set is not beside the checkout")
def test_scores_agree_with_the_reference_scorer_of_the_field_set(tmp_path):
    rng, data = np.random.default_rng(0), SHARED / "video/test"
    for clip in open_dataset(data).clips:
        labels = clip.timeline.labels
        rows = np.column_stack([clip.timeline.frames + 1, labels.track_id, labels.xyxy[:, :2], labels.size_wh])
        rows = np.repeat(rows, 2, axis=0)
        rows[:, 2:4] += rng.normal(0, 8, (len(rows), 2))
        np.savetxt(tmp_path / f"{clip.name}.txt", np.column_stack([rows, rng.random(len(rows))]), "%.2f", ",")
    ours = evaluate(EvalSettings(data=data, results=tmp_path))["domains"]
    for key, flags in (("ap", []), ("lenient_ap", ["--lenient"])):
        command = [sys.executable, SHARED.parent / "score.py", data, tmp_path, "--json", *flags]
        theirs = json.loads(subprocess.check_output(command))
        assert {name: row[key] for name, row in ours.items()} == pytest.approx(
            {name: theirs[name]["ap"] for name in ours}, abs=0.0002
        )
