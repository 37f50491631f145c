import json
import re
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.datasets.opening import open_dataset, read_dataset
from motewatch_trainer.datasets.splits import for_scoring, for_training
from motewatch_trainer.datasets.summary import summarise
from motewatch_trainer.errors import DataError
from tests.rig.datasets import SHARED, picture, save
from tests.rig.processes import motewatch

LABELS = "1,7,11.5,21,4,6,1\n3,-1,1,1,2,2,0\n"
INDEX = "clip,site,fps,first_scored,last_scored\nGate,yard,7.5,2,9\n"

SAVED = {
    "clean": lambda text: text,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "empty rows and cells": lambda text: "\n" + text.replace("\n", ",,\n,,,,\n\n"),
    "title": lambda text: "Exported on Monday 4 January 2027, by hand\n" + text,
    "capitals": lambda text: text.upper(),
}

# In each, the first box is 10.5, 20 to 14.5, 26 in the first frame of a 100 by 50 picture.
TABLES = {
    "mot": ("a/gt/gt.txt", "1,7,11.5,21,4,6,1,1,1\n2,7,1,1,2,2,0,1,1\n", [Kind.LOOSE, Kind.IGNORED]),
    "visdrone-det": (
        "annotations/a.txt",
        "10.5,20,4,6,1,4,0,0,\n1,1,9,9,0,0,0,0\n1,1,2,2,1,11,0,1\n3,3,2,2,0,4,0,0\n",
        [Kind.LOOSE, Kind.REGION, Kind.IGNORED, Kind.IGNORED],
    ),
    "visdrone-vid": ("annotations/a.txt", "1,7,10.5,20,4,6,1,4,0,0\n2,0,1,1,9,9,0,0,0,0\n", [Kind.LOOSE, Kind.REGION]),
    "dota": (
        "labelTxt/a.txt",
        "imagesource:GoogleEarth\ngsd:0.1\n12,20,14.5,23,12,26,10.5,23,ship\n1,1,2,1,2,2,1,2,storage-tank,2\n",
        [Kind.LOOSE, Kind.IGNORED],
    ),
    "virat": (
        "a.viratdata.objects.txt",
        "7,3,0,10.5,20,4,6,2\n7,3,1,7,3,2,8,1,1,5,5,4,4,1\n",
        [Kind.LOOSE, Kind.LOOSE],
    ),
    "yolo": ("labels/a.txt", "0,0.125,0.46,0.04,0.12\n1,1.004,0.5,0.1,0.0002\n", [Kind.LOOSE, Kind.LOOSE]),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", TABLES)
def test_each_table_is_recognised_and_reads_alike_however_it_was_saved(name, form, tmp_path):
    path, text, kinds = TABLES[name]
    save(tmp_path, path, SAVED[form](text))
    picture(tmp_path, "images/A.PNG")
    for given_path in (tmp_path, tmp_path / path):
        dataset = open_dataset(given_path)
        (clip,) = dataset.clips
        assert (dataset.formats, clip.timeline.labels.kind.tolist()) == ([name], kinds)
        assert clip.labelled(0).xyxy[0] == pytest.approx([10.5, 20, 14.5, 26])
        assert (clip.media is not None) == clip.still


@pytest.mark.parametrize("form", SAVED)
def test_clips_take_their_sites_from_the_catalogue(form, tmp_path, clip):
    shutil.copy(clip.path, tmp_path / "gate.MP4")
    save(tmp_path, "GATE.txt", SAVED[form]("frame,id,x,y,w,h,flag\n" * (form == "title") + LABELS))
    save(tmp_path, "clips.csv", SAVED[form](INDEX))
    save(tmp_path, "results/gate.txt", LABELS)
    (read,) = open_dataset(tmp_path).clips
    assert (read.site, read.scored, read.fps, read.size_wh) == ("yard", range(1, 9), 20, (384, 216))
    assert [read.labelled(index).kind.tolist() for index in range(3)] == [[Kind.LOOSE], [], [Kind.IGNORED]]
    assert read.labelled(9) is None


@pytest.mark.parametrize(
    ("row", "level", "complaint"),
    [
        ("2,1,5,5,0,4,1", "warning", "0 by 4 px"),
        ("2,1,500,5,4,4,1", "warning", "outside the 100x50"),
        ("2,1,5,5,-3,4,1", "error", "-3 by 4 px"),
        ("0,1,5,5,4,4,1", "error", "from 1"),
        ("4,1,5,5,4,4,1", "error", "after the last"),
        ("2,1,five,5,4,4,1", "error", "left should be"),
        ("2,1,nan,5,4,4,1", "error", "left should be"),
        ("#DIV/0!,1,5,5,4,4,1", "error", "frame should be"),
        ("2,1,5,5", "error", "4 values"),
        ("2,1", "error", "2 values"),
        ("2,1,5,5,4,4,1,2,1,5,5,4,4,1", "error", "14 values"),
    ],
)
@pytest.mark.parametrize("line", [1, 3])
def test_a_bad_row_is_named_with_its_line_and_the_others_are_read(row, level, complaint, line, tmp_path):
    path = save(tmp_path, "a.txt", f"{row}\n{LABELS}" if line == 1 else LABELS + row)
    for number in (1, 2, 3):
        picture(tmp_path, f"a/{number}.png")
    dataset = read_dataset(tmp_path)
    (problem,) = dataset.problems.listed
    assert (problem[:3], complaint in problem.message) == ((level, path, line), True)
    assert len(dataset.clips[0].timeline.frames) == 2 + (level == "warning")
    assert dataset.clips[0].timeline.labels.counted.sum() == 1
    if level == "error":
        with pytest.raises(DataError, match=f"a.txt, line {line}: .*{complaint}"):
            open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"clips.csv": INDEX, "b.txt": LABELS}, "line 2: clip 'Gate' has no labels"),
        ({"a.txt": "1;7;1,234;21;4;6;1\n"}, "line 1: 1,234 may mean thousands"),
        ({"a.txt": f"id,frame,left,top,width,height\n{LABELS}"}, "line 1: the columns must be in this order"),
        ({"a.txt": LABELS, "a/1.png": "", "a/3.png": ""}, "skip or repeat just before 3.png"),
        ({"labels/a.txt": "0 12 23 4 6\n"}, "line 1: positions and sizes must be shares"),
        ({"labelTxt/a.txt": "", "images/a.png": "text"}, "a.png: not a picture"),
        ({"a.json": '{"images": [\n{"id": 1,}]}'}, "line 2: not valid JSON"),
        ({"a.json": '{"images": ' + "[" * 10**5}, "nested too deeply"),
        ({"a.xml": "<annotations>\n<track></annotations>"}, "line 2: not valid XML"),
        ({"a.xml": '<annotations><track>\n<points frame="0"/></track></annotations>'}, "line 2: only boxes"),
        ({"gate.txt": LABELS, "clips.csv": "clip,format_version\ngate,2\n"}, "newer than this release"),
        ({"notes.md": "nothing"}, "no labels in a known format"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(files, complaint, tmp_path):
    for name, text in files.items():
        save(tmp_path, name, text)
    with pytest.raises(DataError, match=complaint):
        open_dataset(tmp_path)


def test_visdrone_rows_without_their_last_columns_are_not_taken_for_mot(tmp_path):
    assert open_dataset(save(tmp_path, "a.txt", "5,7,11,21,1,4\n5,7,30,21,0,0,0\n")).formats == ["visdrone-det"]


def test_the_format_can_be_named(tmp_path):
    path = save(tmp_path, "a.txt", "1,7,11,21,1,1,1,1\n")
    assert open_dataset(path).formats == ["visdrone-det"]
    assert open_dataset(path, "MOT").clips[0].labelled(0).xyxy.tolist() == [[10, 20, 11, 21]]


def test_cvat_tracks_are_interpolated_end_and_resume(tmp_path, clip):
    def box(frame, left, outside=0):
        return f'<box frame="{frame}" xtl="{left}" ytl="2" xbr="{left + 4}" ybr="6" outside="{outside}"/>\n'

    keys = box(0, 10) + box(4, 30) + box(5, 30, outside=1) + box(8, 50)
    region = '<track id="4" label="Doubtful"><polygon frame="9" points="1,1;9,2;5,7" outside="0"/></track>'
    meta = "<meta><task><stop_frame>9</stop_frame></task><source>gate.enhanced.mp4</source></meta>"
    save(tmp_path, "annotations.xml", f'<annotations>{meta}<track id="3">{keys}</track>{region}</annotations>')
    for name in ("gate.mp4", "gate.enhanced.mp4"):
        shutil.copy(clip.path, tmp_path / name)
    (read,) = open_dataset(tmp_path).clips
    lefts = [read.labelled(index).xyxy[:, 0].tolist() for index in range(10)]
    assert lefts == [[10], [15], [20], [25], [30], [], [], [], [50], [50, 1]]
    assert (read.labelled(9).kind.tolist(), read.labelled(9).track_id.tolist()) == ([Kind.LOOSE, Kind.REGION], [3, 4])
    assert (read.media.name, read.length, read.labelled(10)) == ("gate.mp4", 120, None)


def test_aot_tells_empty_frames_from_unlabelled_ones(tmp_path):
    def entity(frame, **more):
        return {"blob": {"frame": frame + 3, "range_distance_m": np.nan}, "img_name": f"{frame}00f.png", **more}

    entities = [entity(1), entity(2, id="Bird1", bb=[10, 20, 4, 6]), entity(4, id="Bird1", bb=[np.nan] * 4)]
    save(tmp_path, "ImageSets/groundtruth.json", json.dumps({"samples": {"f": {"entities": entities}}}, indent=1))
    for frame in range(1, 5):
        picture(tmp_path, f"Images/f/{frame}00f.png")
    dataset = read_dataset(tmp_path)
    (read,) = dataset.clips
    assert [labels is not None and labels.xyxy.tolist() for labels in map(read.labelled, range(4))] == [
        [],
        [[10, 20, 14, 26]],
        False,
        False,
    ]
    assert (dataset.classes, read.fps, [p.level for p in dataset.problems.listed]) == (["Bird"], 10, ["warning"])


def test_coco_has_sparse_ids_and_crowds_and_a_bad_entry_has_a_line(tmp_path):
    def entry(image_id, **more):
        return json.dumps({"image_id": image_id, "category_id": 90, "bbox": [1, 2, 0.5, 0.25], **more})

    images = [{"id": 500, "file_name": "x/a.jpg"}, {"id": 7, "file_name": "y/a.jpg"}]
    head = json.dumps({"images": images, "categories": [{"id": 90, "name": "kite"}]})[:-1]
    save(
        tmp_path, "a.json", head + ', "annotations": [\n' + ",\n".join([entry(7), entry(8), entry(7, iscrowd=1)]) + "]}"
    )
    for name in ("x/a.jpg", "y/a.jpg"):
        picture(tmp_path, name)
    dataset = read_dataset(tmp_path)
    empty, full = dataset.clips
    assert (len(empty.labelled(0)), full.labelled(0).kind.tolist()) == (0, [Kind.LOOSE, Kind.IGNORED])
    assert (full.media.parent.name, full.labelled(0).xyxy[0].tolist()) == ("y", [1, 2, 1.5, 2.25])
    assert re.search(r"a.json, line 3: annotations\[1\]: there is no image 8", str(dataset.problems.listed[0]))


def test_yolo_has_splits_backgrounds_oriented_boxes_and_turned_pictures(tmp_path):
    save(tmp_path, "data.yaml", f"names: {{0: bird, 1: no}}\ndownload: touch {tmp_path}/ran\n")
    save(tmp_path, "labels/train/a.txt", "1 0.5 0 1 0.5 0.5 1 0 0.5\n")
    save(tmp_path, "labels/val/a.txt", "")
    for name in ("train/b.jpg", "val/a.jpg", "test/c.jpg"):
        picture(tmp_path, f"images/{name}")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 50)).save(tmp_path / "images/train/a.jpg", exif=exif)
    dataset = open_dataset(tmp_path / "data.yaml")
    assert [(c.name, c.split, len(c.labelled(0))) for c in dataset.clips] == [
        ("a", "train", 1),
        ("a", "val", 0),
        ("b", "train", 0),
    ]
    assert dataset.clips[0].labelled(0).corners.tolist() == [[[25, 0], [50, 50], [25, 100], [0, 50]]]
    assert (dataset.classes, (tmp_path / "ran").exists()) == (["bird", "no"], False)
    assert "c.jpg: pictures and videos without labels: 1" in " ".join(map(str, dataset.problems.listed))


@given(st.sampled_from(sorted(TABLES)), st.data())
def test_a_damaged_table_never_crashes_nor_loses_a_row_in_silence(tmp_path_factory, name, data):
    path, text, kinds = TABLES[name]
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.text('0123456789,.;-e "\t\nx\0', max_size=12)) + text[at:]
    dataset = read_dataset(save(tmp_path_factory.mktemp("damaged"), path, text), name)
    assert summarise(dataset)["boxes"] >= len(kinds) or any(p.line for p in dataset.problems.listed)


def test_check_reports_sizes_a_sheet_and_problems(tmp_path):
    save(tmp_path, "set/annotations/a.txt", TABLES["visdrone-det"][1])
    absent = motewatch("data", "check", "set", "--json", cwd=tmp_path)
    summary = json.loads(absent.stdout)
    assert (absent.returncode, summary["boxes"], summary["ignored"], summary["sizes_px"]["0-4"]) == (0, 4, 3, 2)
    assert "no pictures were found" in summary["remarks"][0]["message"]
    picture(tmp_path, "set/images/a.jpg")
    save(tmp_path, "set/annotations/b.txt", "1,1,2,2,1,4,0,0\n1,1,x,2,1,4,0,0\n")
    faulty = motewatch("data", "check", "set", cwd=tmp_path)
    assert (faulty.returncode, "error: set/annotations/b.txt, line 2: width" in faulty.stdout) == (1, True)
    assert cv2.imread(str(tmp_path / "set.contact.jpg")).shape[1] > 4 * 192


@pytest.mark.skipif(not SHARED.exists(), reason="the real files are not beside the checkout")
@pytest.mark.parametrize(
    ("folder", "boxes", "tracks"),
    [
        ("visdrone-det", 403, 0),
        ("dota", 194, 0),
        ("virat", 1923, 4),
        ("mot", 359, 8),
        ("cvat", 27_269, 195),
        ("hit-uav", 2460, 0),
    ],
)
def test_real_files_read_to_their_counts_also_once_resaved(folder, boxes, tracks, tmp_path):
    original = open_dataset(SHARED / "formats" / folder)
    summary = summarise(original)
    assert (summary["boxes"], summary["tracks"], summary["warnings"]) == (boxes, tracks, 0)
    for source in {clip.source for clip in original.clips}:
        text = source.read_text()
        if source.suffix == ".txt":
            text = SAVED["semicolons and decimal commas"](SAVED["empty rows and cells"](text.replace(" ", ",")))
        save(tmp_path, source.relative_to(original.path), SAVED["Windows"](text))
    for before, after in zip(original.clips, open_dataset(tmp_path).clips, strict=True):
        assert np.array_equal(before.timeline.labels.outline, after.timeline.labels.outline)


@pytest.mark.skipif(not SHARED.exists(), reason="the field set is not beside the checkout")
def test_the_test_half_of_the_field_set_is_scored_and_never_trained_on():
    dataset = open_dataset(SHARED / "video")
    training, validation = for_training(dataset, None)
    assert {clip.media.parent.name for clip in training + validation} == {"train"}
    assert not {clip.site for clip in training} & {clip.site for clip in validation}
    assert {clip.media.parent.name for clip in for_scoring(dataset, None)[1]} == {"test"}
    rows = sum(len(np.loadtxt(path, delimiter=",")) for path in SHARED.glob("video/train/*.txt"))
    assert sum(len(clip.timeline.frames) for clip in training + validation) == rows
