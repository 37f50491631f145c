"""From the crops that an event keeps, to a model that has learned from its verdict."""

import json

import numpy as np
import pytest

from benchmarks.stubborn_site import day
from motewatch_edge.detection.judge import Judge
from motewatch_edge.detection.model import Model
from motewatch_edge.events.samples import Sampler
from motewatch_edge.stacks.stacker import Stacker
from motewatch_trainer.datasets.opening import read_dataset
from motewatch_trainer.datasets.reviews import Review, read_reviews, write_reviews
from motewatch_trainer.datasets.summary import summarise
from motewatch_trainer.errors import DataError
from motewatch_trainer.training.refine import still_raised
from tests.rig.processes import motewatch


@pytest.fixture(scope="module")
def judged(model):
    """Every track of half a minute among wind turbines, with its verdict."""
    frames, truth = zip(*day(0, 32).play(26, fps=8), strict=True)
    judge, tracks = Judge(), {}
    for stack, labels in zip(Stacker(model.metadata.stack).run(frames), truth, strict=True):
        found = judge(model, stack).detections
        for one, centre_xy in zip(found, found.centre_xy, strict=True):
            sampler, hits = tracks.setdefault(one.track_id, (Sampler(model.metadata.stack), []))
            sampler.see(stack, one, found)
            hits.append((np.abs(labels.centre_xy - centre_xy).max(axis=1) < 7.5).any())
    return [
        (
            Review(site="s", camera="c", id=str(n), verdict="real" if np.mean(hits) > 0.5 else "false_alarm"),
            sampler.crops,
        )
        for n, (sampler, hits) in tracks.items()
    ]


def test_fine_tuning_silences_the_false_alarms_and_keeps_the_real_events(tmp_path, model, judged):
    write_reviews(tmp_path / "data", judged)
    flags = "--data", tmp_path / "data", "--weights", "mote", "--max-steps", 120, "--out", tmp_path / "run"
    run = motewatch("train", "mote", *flags, MOTEWATCH_WORKERS="0")
    assert run.returncode == 0, run.stderr
    assert "events set aside, it still raises" in run.stderr
    events = read_reviews(tmp_path / "data")
    before, after = still_raised(model, events), still_raised(Model(tmp_path / "run/model.onnx"), events)
    assert before["false_alarm"][0] >= 10
    assert after["false_alarm"][0] <= before["false_alarm"][0] / 2
    assert after["real"][0] >= before["real"][0] >= 4


def test_reviews_are_checked_like_any_dataset(tmp_path, judged):
    write_reviews(tmp_path, judged)
    (tmp_path / "crops/000000-0.png").write_text("")
    summary = summarise(read_dataset(tmp_path))
    assert (summary["format"], summary["stills"]) == ("reviews", sum(len(kept.crops) for _, kept in judged) - 1)
    assert (set(summary["domains"]), summary["errors"]) == ({"real", "false_alarm"}, 1)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda index: index.update(format_version=2), "newer than this release"),
        (lambda index: index["events"][1].update(verdict="maybe"), "events.1.verdict"),
        (lambda index: index["events"][0]["crops"][0].update(picture="../x.png"), "events.0.crops.0.picture"),
        (lambda index: index.update(events=[]), "lists no events"),
    ],
)
def test_a_spoilt_dataset_is_refused_with_its_place(tmp_path, judged, spoil, complaint):
    write_reviews(tmp_path, judged[:2])
    index = json.loads((tmp_path / "reviews.json").read_text())
    spoil(index)
    (tmp_path / "reviews.json").write_text(json.dumps(index), encoding="utf-8-sig")
    with pytest.raises(DataError, match=complaint):
        read_reviews(tmp_path)
