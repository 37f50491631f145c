"""Folders and names that could make labels vanish, or land in the wrong place."""

import json
import shutil

import numpy as np
import pytest

from motewatch_trainer.datasets.opening import open_dataset, read_dataset
from motewatch_trainer.datasets.splits import by_site, for_training
from motewatch_trainer.errors import DataError
from motewatch_trainer.evaluation.run import EvalSettings, evaluate
from tests.rig.datasets import picture, save

YOLO, MOT = "0 0.5 0.5 0.1 0.1\n", "1,1,30,30,4,4,1\n"


def filmed(folder, name, clip, labels=MOT):
    shutil.copy(clip.path, save(folder, name, ""))
    return save(folder, f"{name.rpartition('.')[0]}.txt", labels)


def test_a_label_file_is_read_whatever_it_is_called_and_backgrounds_count_from_the_labels_folder_too(tmp_path):
    for name in ("license-plate-01", "notes 2", "test", "plain"):
        picture(tmp_path, f"images/{name}.jpg")
        save(tmp_path, f"labels/{name}.txt", YOLO)
    picture(tmp_path, "images/background.jpg")
    save(tmp_path, "labels/README.txt", "Drawn in 2026.\n")
    for path in (tmp_path, tmp_path / "labels"):
        assert [len(clip.timeline.labels) for clip in open_dataset(path).clips] == [1, 1, 1, 1, 0]


def test_folders_that_repeat_each_others_names_are_the_sites_and_keep_their_own_splits(tmp_path):
    for folder, count in (("train/cam1", 3), ("train/cam2", 4), ("val/cam3", 3)):
        for number in range(count):
            picture(tmp_path, f"images/{folder}/{number}.jpg")
            save(tmp_path, f"labels/{folder}/{number}.txt", YOLO)
    save(tmp_path, "valid.txt", "images/val/cam3/0.jpg\n")
    dataset = open_dataset(tmp_path)
    assert list(map(len, for_training(dataset, None))) == [7, 3]
    assert len({(clip.media.parent, clip.split) for clip in by_site(dataset, {"val": 0.3})}) == 3


def test_two_clips_of_one_name_cannot_share_a_results_file(tmp_path, clip):
    for site in ("north", "south"):
        filmed(tmp_path / "data", f"{site}/cam.mp4", clip)
    with pytest.raises(DataError, match="could be for"):
        evaluate(EvalSettings(data=tmp_path / "data", results=save(tmp_path, "results/cam.txt", MOT).parent))


def test_recall_in_tracks_leaves_out_what_no_operator_would_see(tmp_path, clip):
    filmed(tmp_path / "data", "cam.mp4", clip, MOT + "2,1,30,30,4,4,1\n")
    results = save(tmp_path, "results/cam.txt", "1,-1,30,30,4,4,0.1\n2,5,30,30,4,4,0.9\n3,-1,90,90,4,4,0.1\n").parent
    scores = evaluate(EvalSettings(data=tmp_path / "data", results=results))["domains"]["all"]
    assert [scores[name] for name in ("recall", "tracked_recall", "tracked_false_per_frame")] == [1, 0.5, 0]


def test_footage_with_nothing_in_it_is_read_and_each_domain_gives_a_site_to_validation(tmp_path, clip):
    for name in ("a.MTS", "b.mp4", "c.mp4", "d.mp4", "e.mp4"):
        filmed(tmp_path, name, clip, "")
    assert [len(one.known) for one in open_dataset(tmp_path).clips] == [120] * 5
    save(tmp_path, "clips.csv", "clip,domain,labeled,split,colour\na,x,1..10\nb,x\nc,y\nd,y\ne,y,,Test\n")
    dataset = open_dataset(tmp_path)
    assert [[one.name for one in side] for side in for_training(dataset, None)] == [["a", "c"], ["b", "d"]]
    assert (len(dataset.clips[0].known), dataset.problems.listed[0].message) == (
        10,
        "these columns are not read: colour.",
    )


@pytest.mark.parametrize(
    ("labels", "level", "complaint"),
    [
        (f"frame,id,x1,y1,x2,y2\n{MOT}", "error", "two corners"),
        ("1,1,30,30,4,4,1,0,1\n2,1,30,30,4,4,1,2,1\n", "error", "classes count from 1"),
        ("1,1,30,30,4,4,0.02\n", "warning", "a result's score"),
        ("1,1,30,30,4,4,1,1,1,0\n", "note", "mot fits too"),
    ],
)
def test_a_table_that_may_mean_something_else_says_so(tmp_path, clip, labels, level, complaint):
    filmed(tmp_path, "cam.mp4", clip, labels)
    first = read_dataset(tmp_path).problems.listed[0]
    assert (first.level, complaint in first.message) == (level, True)


@pytest.mark.parametrize(("stated", "labelled", "warnings"), [(50, 50, 0), (120, 120, 0), (240, 120, 1)])
def test_labels_cover_only_the_length_that_they_state(tmp_path, clip, stated, labelled, warnings):
    shutil.copy(clip.path, save(tmp_path, "task/any.mp4", ""))
    save(tmp_path, "task/gt/gt.txt", MOT)
    save(tmp_path, "task/seqinfo.ini", f"seqLength={stated}\n")
    dataset = read_dataset(tmp_path)
    assert (len(dataset.clips[0].known), dataset.problems.counts["warning"]) == (labelled, warnings)


@pytest.mark.parametrize(("numbers", "errors"), [((5, 10, 15), 0), ((1, 2, 7), 1)])
def test_a_gap_among_frames_is_found_whatever_comes_before_their_numbers(tmp_path, numbers, errors):
    for number in numbers:
        picture(tmp_path, f"cam/frame_{number:06}.jpg")
    save(tmp_path, "cam.txt", MOT)
    assert read_dataset(tmp_path).problems.counts["error"] == errors


def test_what_cvat_keeps_in_tags_and_in_cocos_attributes_is_read(tmp_path):
    image = '<image name="a.jpg" width="100" height="50"><tag label="doubtful"/></image>'
    (tagged,) = open_dataset(save(tmp_path, "cvat/a.xml", f"<annotations>{image}</annotations>")).clips
    assert tagged.timeline.labels[tagged.timeline.labels.regions].xyxy.tolist() == [[0, 0, 100, 50]]
    entry = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 8, 2]}
    entry["attributes"] = {"rotation": 45, "ignored": True, "track_id": 3}
    lists = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "x"}],
        "annotations": [entry],
    }
    labels = open_dataset(save(tmp_path, "coco/a.json", json.dumps(lists))).clips[0].timeline.labels
    assert (labels.counted.any(), labels.track_id.tolist()) == (False, [3])
    assert labels.size_wh == pytest.approx(np.full((1, 2), 10 / 2**0.5))
