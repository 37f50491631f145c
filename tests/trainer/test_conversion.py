import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.datasets.annotation import enhanced
from motewatch_trainer.datasets.clips import Clip, Dataset
from motewatch_trainer.datasets.conversion import WRITERS, convert
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.datasets.splits import by_site
from motewatch_trainer.datasets.timeline import Timeline
from motewatch_trainer.errors import DataError
from motewatch_trainer.metrics.matching import match
from tests.rig.datasets import labelled
from tests.rig.processes import motewatch

CLASSES = ["bird", "a <kite> & string", "doubtful"]
BOX = st.tuples(*(st.integers(0, 5), st.integers(-1, 2), st.integers(0, 2), st.booleans()), *[st.integers(1, 400)] * 4)


def table(dataset):
    """A row for each box, whether its frame is in a clip or has become a still."""
    rows = []
    for clip in dataset.clips:
        labels, first = clip.timeline.labels, int(clip.name[-6:]) - 1 if clip.still else 0
        names = [CLASSES.index(dataset.classes[at]) for at in labels.class_id]
        rows += np.column_stack([clip.timeline.frames + first, labels.xyxy.round(3), labels.kind, names]).tolist()
    return sorted(rows)


@pytest.mark.parametrize("target", ["mot", "clips", "coco", "cvat"])
@settings(max_examples=15)
@given(st.lists(BOX, max_size=12))
def test_labels_come_back_as_they_were_written(tmp_path_factory, target, boxes):
    frames, track_id, class_id, ignored, *ltwh = np.array(boxes, int).reshape(-1, 8).T
    xyxy = np.column_stack([ltwh[0], ltwh[1], ltwh[0] + ltwh[2], ltwh[1] + ltwh[3]]) / 8
    kind = np.where(class_id == 2, Kind.REGION, np.where(ignored, Kind.IGNORED, Kind.LOOSE))
    timeline = Timeline.of(frames, Labels(xyxy, kind, track_id, class_id), frames)
    known = np.array([0, 1, 2, 3, 4, 5, 8])
    clip = Clip("=a", Path("a"), timeline, size_wh=(100, 100), length=10, covered=known, site="yard", domain="sky")
    before, out = Dataset(Path(), [clip], CLASSES), tmp_path_factory.mktemp("converted")
    convert(before, target, out)
    after = open_dataset(out)
    assert table(after) == table(before)
    assert sum(len(clip.known) for clip in after.clips) == 7
    assert {(clip.site, clip.domain) for clip in after.clips} == {("yard", "sky")}
    assert "\n=" not in (out / "clips.csv").read_text()


@pytest.mark.parametrize("target", WRITERS)
def test_a_still_keeps_its_picture_and_as_much_of_its_turned_box_as_the_format_can(target, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((50, 100), 200, np.uint8))
    (tmp_path / "a.txt").write_text("20 10 28 16 25 20 17 14 ship 0\n60 10 70 10 70 20 60 20 ship 1\n")
    before = open_dataset(tmp_path)
    convert(before, target, tmp_path / "out", copy=target == "coco")
    (clip,) = open_dataset(tmp_path / "out").clips
    labels, luma = clip.labelled(0), next(iter(clip.recording)).luma
    assert labels.xyxy[0] == pytest.approx([17, 10, 28, 20], abs=1e-3)
    assert (labels.corners is not None) == (target in ("coco", "yolo-obb", "cvat"))
    assert (luma[15, 22] > 190, luma[15, 65] < 10, len(labels) == 1) == (True, *[target.startswith("yolo")] * 2)
    with pytest.raises(DataError, match="out exists"):
        convert(before, target, tmp_path / "out")


def test_the_command_splits_by_site_and_writes_what_pycocotools_reads(tmp_path, clip):
    data, out = labelled(tmp_path / "data", clip, "abcd"), tmp_path / "out"
    result = motewatch("data", "convert", data, "--to", "coco", "--out", out, "--val", 0.25, "--every", 40)
    assert result.returncode == 0, result.stderr
    train, val = (COCO(out / split / "annotations.json") for split in ("train", "val"))
    assert (len(train.imgs), len(val.imgs), len(val.anns)) == (9, 3, sum(map(len, clip.truth[::40])))
    assert len({image["file_name"][0] for image in val.imgs.values()}) == 1
    frames = list(open_recording(clip.path))
    written = cv2.imread(str(out / "val/images" / val.imgs[2]["file_name"]))
    assert np.argmin([cv2.absdiff(written, frame.bgr()).mean() for frame in frames]) == 40


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 500)), min_size=1, max_size=30), st.integers(0, 9))
@settings(max_examples=20)
def test_no_site_is_ever_on_two_sides(members, seed):
    clips = [Clip("", Path(), Timeline.of_frames(), length=length, site=str(site)) for site, length in members]
    dataset, sites = Dataset(Path(), clips), len({clip.site for clip in clips})
    if sites < 3:
        with pytest.raises(DataError, match="3 splits need as many sites"):
            by_site(dataset, {"val": 0.2, "test": 0.1}, seed)
        return
    dealt = by_site(dataset, {"val": 0.2, "test": 0.1}, seed)
    assert (len({(clip.site, clip.split) for clip in dealt}), len({clip.split for clip in dealt})) == (sites, 3)
    again = by_site(replace(dataset, clips=dealt), {"val": 0.5}, seed + 1)
    assert [clip.split == "test" for clip in again] == [clip.split == "test" for clip in dealt]


def test_the_enhanced_view_colours_a_faint_object_only_where_it_is_now():
    planes = np.random.default_rng(0).normal(120, 1, (3, 60, 90))
    for plane, left in zip(planes, (40, 10, 70), strict=True):
        plane[30:33, left : left + 3] += 9
        plane[10:13, left : left + 3] -= 9
    planes = planes.round().astype(np.uint8)
    view = enhanced(Stack(Frame.from_array(planes[0], 0), tuple(planes), 0, False), gain=40).astype(int)
    redness = view[..., 2] - view[..., 0]
    assert (redness[31, 41] > 150, redness[11, 41] < -150) == (True, True)
    redness[:, 36:47] = 0
    assert np.abs(redness).max() < 60


def test_annotate_writes_a_view_frame_for_frame_and_tracks_that_read_back_with_the_original(tmp_path, clip):
    assert motewatch("data", "annotate", clip.path, cwd=tmp_path).returncode == 0
    folder = tmp_path / "annotation"
    view, original = ([f.time_s for f in open_recording(path)] for path in (folder / "three.enhanced.mp4", clip.path))
    assert view == pytest.approx(original, abs=1e-3)
    (read,) = open_dataset(folder).clips
    assert (read.media.resolve(), len(set(read.timeline.labels.track_id))) == (clip.path, 3)
    truth = Timeline.of_frames(clip.truth)
    pairs = match(truth.labels, truth.frames, read.timeline.labels, read.timeline.frames).centre
    assert len(set(pairs.label)) > 0.95 * truth.labels.counted.sum()
    text = (folder / "three.xml").read_text()
    assert text.count('keyframe="1"') < text.count('keyframe="0"') / 3
    assert "may hold corrections" in motewatch("data", "annotate", clip.path, cwd=tmp_path).stderr
    assert json.loads(motewatch("data", "check", folder, "--json", cwd=tmp_path).stdout)["notes"] == 0
