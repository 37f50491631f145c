import csv
import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import motewatch as api
from motewatch.batch import Batch, DetectSettings
from motewatch_edge.detection.geometry import area, shared_area
from motewatch_edge.detection.metadata import ModelMetadata
from motewatch_edge.video.pictures import read_picture
from motewatch_trainer.datasets.reading import picture_size
from tests.rig import models
from tests.rig.processes import motewatch
from tests.rig.shapes import bar, bar_finder, painted

TILING = {"tile_px": 128, "input_px": 192, "overlap_px": 32}
SHORT, LONG = bar((60, 40), (40, 12), 30), bar((200, 130), (260, 20), -25)


def same(corners, truth):
    return shared_area(np.array(corners), truth) > 0.9 * max(area(np.array(corners)), area(truth))


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in a folder that holds a model and two pictures."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    cv2.imwrite("in/1.png", painted(np.full((90, 120, 3), 60, np.uint8), SHORT))
    cv2.imwrite("in/2.png", painted(np.full((260, 400, 3), 60, np.uint8), LONG))
    bar_finder(tmp_path / "m.onnx", ["car", "=../big\nboat"], tiling=TILING)

    def run(*sources, failures=0, **flags):
        assert Batch(DetectSettings(sources=sources, model="m.onnx", threads=1, **flags)).run() == failures
        return capsys.readouterr().out

    return run


def test_a_folder_of_stills_gives_classes_and_turned_boxes_in_every_format(detect):
    lines = [json.loads(line) for line in detect("in").splitlines()]
    assert [line["source"] for line in lines] == ["in/1.png", "in/2.png"]
    (short,), (long,) = (line["detections"] for line in lines)
    assert same(short["corners"], SHORT)
    assert same(long["corners"], LONG)
    assert (short["angle_deg"], long["angle_deg"]) == pytest.approx((30, -25), abs=1)
    assert (short["class"], short["track_id"]) == ("=../big\nboat", -1)
    assert short["xyxy"] == [*np.min(short["corners"], axis=0), *np.max(short["corners"], axis=0)]

    row, _ = csv.DictReader(detect("in", format="csv").splitlines(keepends=True))
    assert [[float(row[f"{axis}{n}"]) for axis in "xy"] for n in "1234"] == short["corners"]
    assert (row["class"], float(row["angle_deg"])) == ("'=../big\nboat", short["angle_deg"])
    left, top, width, height = map(float, detect("in/1.png", format="mot").split(",")[2:6])
    assert [left - 1, top - 1, left - 1 + width, top - 1 + height] == pytest.approx(short["xyxy"], abs=0.02)

    results = list(api.detect("in", model="m.onnx"))
    assert [(one.index, one.path.name) for one in results] == [(0, "1.png"), (1, "2.png")]
    assert results[1].detections.corners[0] == pytest.approx(np.array(long["corners"]), abs=0.01)
    assert results[1].detections[0].angle_deg == pytest.approx(long["angle_deg"], abs=0.01)
    assert {json.loads(line)["source"] for line in detect("in", fps="5").splitlines()} == {"in"}


def test_dota_gets_a_file_for_each_class_whatever_it_is_called(detect, tmp_path):
    detect("in", "in/1.png", format="dota", out="out")
    files = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert files.pop("Task1_car.txt") == ""
    rows = np.loadtxt(files.pop("Task1_-big-boat.txt").splitlines())
    assert (rows[:, :2].tolist(), files) == ([[1, 0.9], [2, 0.9]], {})
    assert same(rows[1, 2:].reshape(4, 2), LONG)
    models.constant(tmp_path / "m.onnx", "10, 11, 14, 16, 0.02, 0")
    (tmp_path / "in/2.png").rename("in/a b.png")
    detect("in", format="dota", out="upright", failures=1)
    assert (tmp_path / "upright/Task2_thing.txt").read_text() == "1 0.0200 10.00 11.00 14.00 16.00\n"


def test_visdrone_gets_its_own_numbers_and_its_labels_are_never_replaced(detect, tmp_path):
    with pytest.raises(api.MotewatchError, match="not one of VisDrone's"):
        detect("in", format="visdrone", out="out")
    with pytest.raises(api.MotewatchError, match="needs --out"):
        detect("in", format="visdrone")
    bar_finder(tmp_path / "m.onnx", ["pedestrian", "Van"])
    (tmp_path / "out/2.txt").write_text(labels := "1,2,3,4,1,4,0,0\n")
    for _ in range(2):
        detect("in", format="visdrone", out="out", failures=1)
    assert (tmp_path / "out/2.txt").read_text() == labels
    expected = [*SHORT.min(axis=0), *np.ptp(SHORT, axis=0), 0.9, 5, -1, -1]
    assert np.loadtxt("out/1.txt", delimiter=",") == pytest.approx(expected, abs=0.5)


def test_a_picture_is_rendered_as_a_picture_with_the_box_turned(detect, tmp_path):
    for _ in range(2):
        detect("in", render=True, out="in")
    assert sorted(path.name for path in tmp_path.glob("in/*.jpg")) == ["1.detections.jpg", "2.detections.jpg"]
    drawn = cv2.imread("in/2.detections.jpg")
    coloured = np.ptp(drawn, axis=2) > 60
    near = painted(np.zeros((260, 400), bool), bar((200, 130), (276, 36), -25), True)
    assert coloured[:260][near].sum() > 500
    assert not coloured[:260][~near].any()
    assert coloured[260:].any(), "the key names the class"


def test_tiles_can_be_chosen_for_any_model(tmp_path):
    image = painted(np.zeros((100, 400), np.uint8), SHORT)
    cv2.imwrite(str(path := tmp_path / "a.png"), painted(image, bar((340, 40), (40, 12), 0)))

    def count(model, **tiles):
        (result,) = api.detect(path, model=api.Model(model, **tiles))
        return len(result.detections)

    plain, tiled = bar_finder(tmp_path / "plain.onnx"), bar_finder(tmp_path / "tiled.onnx", tiling=TILING)
    assert [count(plain), count(plain, tile_px=200), count(tiled), count(tiled, tile_px=400)] == [1, 2, 2, 1]
    alone, together = (list(next(api.detect(path, model=tiled, threads=threads)).detections) for threads in (1, 3))
    assert alone == together
    with pytest.raises(api.MotewatchError, match="65 px is more than half of a 128 px tile"):
        count(tiled, overlap_px=65)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_every_exif_orientation_is_honoured_as_a_viewer_would(suffix, tmp_path):
    model, stored = api.Model(bar_finder(tmp_path / "m.onnx")), painted(np.zeros((90, 160), np.uint8), SHORT)
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        Image.fromarray(stored).save(path := tmp_path / f"{orientation}.{suffix}", exif=exif)
        (reference := Image.fromarray(stored)).getexif()[0x0112] = orientation
        viewed = np.array(ImageOps.exif_transpose(reference))
        (result,) = api.detect(path, model=model)
        assert result.detections.centre_xy[0] == pytest.approx(np.argwhere(viewed).mean(axis=0)[::-1] + 0.5, abs=0.3)
        assert result.frame.size_wh == picture_size(path) == viewed.shape[::-1]


@pytest.mark.parametrize("tags", [{"xmp": b'<x tiff:Orientation="6"/>'}, {"exif": b"Exif\0\0damaged"}])
def test_a_tag_that_the_decoder_passes_over_does_not_turn_the_size_that_training_reads(tags, tmp_path):
    Image.new("L", (16, 9)).save(path := tmp_path / "a.jpg", **tags)
    assert read_picture(path).size_wh == picture_size(path) == (16, 9)


def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 29_200, 27_620, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    result = motewatch("detect", "huge.png", "--tile", 512, "--overlap", 64, cwd=tmp_path)
    assert result.stderr == "huge.png: 29200x27620 is over the limit of 268,435,456 pixels. Cut it into parts.\n"
    assert result.returncode == 1


@pytest.mark.parametrize(
    ("facts", "version"), [({}, 1), ({"output": "oriented"}, 2), ({"tiling": TILING}, 2), ({"zoom": {}}, 2)]
)
def test_only_a_model_that_an_older_agent_would_misread_says_that_it_is_newer(facts, version):
    metadata = ModelMetadata(name="m", stack={"offsets_s": [0]}, classes=["a"], threshold=0.5, **facts)
    assert json.loads(metadata.model_dump_json())["format_version"] == version
