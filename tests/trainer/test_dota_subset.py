import cv2
import numpy as np
import pytest

from motewatch_edge.detection.geometry import turned
from motewatch_trainer.datasets import dota_subset
from motewatch_trainer.datasets.dota_subset import Tiles, build_subset
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.errors import DataError
from tests.rig.datasets import SHARED, picture, save
from tests.rig.processes import motewatch

SHIP = "10 10 30 10 30 20 10 20 ship 0\n"


def names(dataset):
    return {
        (clip.split, clip.name): [dataset.classes[at] for at in clip.timeline.labels.class_id] for clip in dataset.clips
    }


def test_a_download_with_several_versions_gives_the_newest_oriented_labels_of_five_classes(tmp_path):
    for split, name, part in (("train", "P0000", "part1"), ("train", "P3000", "part4"), ("val", "P0003", "part1")):
        picture(tmp_path, f"DOTA/{split}/images/{part}/images/{name}.png")
        newest = "imagesource:GoogleEarth\r\ngsd:null\r\n" + SHIP.replace("ship", "harbor")
        newest += SHIP.replace("ship", "Storage Tank") * (name != "P3000")
        save(tmp_path, f"DOTA/{split}/labelTxt-v2.0/DOTA-v2.0_{split}/{name}.txt", newest)
        save(tmp_path, f"DOTA/{split}/labelTxt-v2.0/meta/{name}.txt", "acquisition dates:None\ngsd:0.1\n")
        for folder in ("v1.0/labelTxt", f"v1.5/DOTA-v1.5_{split}", f"v2.0/DOTA-v2.0_{split}_hbb"):
            save(tmp_path, f"DOTA/{split}/labelTxt-{folder}/{name}.txt", SHIP)
    picture(tmp_path, "DOTA/test/images/P0006.png")
    result = motewatch("data", "dota", "DOTA", "--out", "small", "--whole", cwd=tmp_path)
    assert "small/train: 2 pictures, 1 objects" in result.stderr
    expected = {("train", "P0000"): ["storage-tank"], ("train", "P3000"): [], ("val", "P0003"): ["storage-tank"]}
    assert names(open_dataset(tmp_path / "small")) == expected


@pytest.mark.parametrize("seed", range(4))
def test_tiles_cover_the_picture_and_every_small_object_counts_in_one_at_least(tmp_path, seed):
    rng = np.random.default_rng(seed)
    size_wh = rng.integers(60, 400, 2)
    whole = rng.integers(0, 256, (*size_wh[::-1], 3), np.uint8)
    cv2.imwrite(str(save(tmp_path, "in/images/P1.png", "")), whole)
    centre_xy, half_wh = rng.uniform(0, size_wh, (60, 2)), rng.uniform(2, 10, (60, 2))
    corners = turned(np.hstack([centre_xy - half_wh, centre_xy + half_wh]), rng.uniform(0, 180, 60)).round(1)
    save(tmp_path, "in/labelTxt/P1.txt", "".join(f"{' '.join(map(str, box.flat))} ship 0\n" for box in corners))
    build_subset(tmp_path / "in", tmp_path / "out", Tiles(128, 30))
    covered, counted = np.zeros(whole.shape, bool), set()
    for clip in open_dataset(tmp_path / "out").clips:
        left, top = map(int, clip.name.removeprefix("P1__128__").split("___"))
        window, labels = np.s_[top : top + 128, left : left + 128], clip.timeline.labels
        assert (clip.site, clip.size_wh) == ("p1", tuple(np.minimum(size_wh, 128)))
        assert np.array_equal(cv2.imread(str(clip.media)), whole[window])
        covered[window] = True
        counted |= {tuple(box.round(1).flat) for box in labels.outline[labels.counted] + (left, top)}
    assert covered.all()
    assert counted == {tuple(box.flat) for box in corners}


def test_an_object_under_70_percent_inside_a_tile_is_difficult_there(tmp_path):
    picture(tmp_path, "in/images/P1.png", (200, 50))
    rows = (f"{x} 9 {x + 100} 9 {x + 100} 19 {x} 19 ship 0\n" for x in (29, 31, 100))
    save(tmp_path, "in/labelTxt/P1.txt", "".join(rows))
    build_subset(tmp_path / "in", tmp_path / "out", Tiles(100, 0))
    tiles = open_dataset(tmp_path / "out").clips
    assert [clip.timeline.labels.counted.tolist() for clip in tiles] == [[True, False], [False, False, True]]


def test_a_whole_picture_past_the_limit_is_shrunk_with_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(dota_subset, "MAX_PIXELS", 2000)
    picture(tmp_path, "in/images/P1.png")
    save(tmp_path, "in/labelTxt/P1.txt", SHIP)
    build_subset(tmp_path / "in", tmp_path / "out", None)
    (clip,) = open_dataset(tmp_path / "out").clips
    assert (clip.size_wh, clip.timeline.labels.xyxy.tolist()) == ((50, 25), [[5, 5, 15, 10]])


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("labelTxt/P2.txt", SHIP, "P2.txt: found no picture"),
        ("labelTxt (copy)/P1.txt", SHIP, "labels the same picture"),
        ("labelTxt/P1.txt", SHIP + "1 2 3 ship\n", "P1.txt, line 2"),
        ("labelTxt/P1.txt", SHIP.replace("ship", "bridge"), "It has: bridge"),
        ("images/P1.png", "not one", "P1.png: not a picture"),
    ],
)
def test_a_bad_copy_is_refused_and_nothing_is_left_behind(tmp_path, name, text, complaint):
    picture(tmp_path, "in/images/P1.png")
    save(tmp_path, "in/labelTxt/P1.txt", SHIP)
    save(tmp_path / "in", name, text)
    with pytest.raises(DataError, match=complaint):
        build_subset(tmp_path / "in", tmp_path / "out", Tiles(64, 8))
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.skipif(not SHARED.exists(), reason="the real files are not beside the checkout")
def test_real_dota_files_keep_every_object_of_the_five_classes(tmp_path):
    source = SHARED / "formats/dota"
    build_subset(source, tmp_path / "out", None)
    small = {
        key: [name for name in each if name in dota_subset.SMALL_CLASSES]
        for key, each in names(open_dataset(source)).items()
    }
    assert names(open_dataset(tmp_path / "out")) == small
