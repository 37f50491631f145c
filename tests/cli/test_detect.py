import csv
import json
import shutil
import subprocess
import sys
import wave

import av
import cv2
import numpy as np
import pytest

import motewatch as api
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.datasets.mot import read_mot
from tests.rig.clips import plant
from tests.rig.processes import motewatch
from tests.rig.scoring import tally


def test_by_default_only_confirmed_tracks_are_reported_and_conf_adds_the_rest(clip, model):
    shown, everything = (list(api.detect(clip.path, model=model, conf=conf)) for conf in (None, 0.01))
    assert [result.index for result in shown] == list(range(120))
    assert {found.track_id for result in shown for found in result.detections} == {1, 2, 3}
    score = tally(shown, clip.truth)
    assert np.mean(np.array(score.hits) > 0) > 0.8
    assert len(score.false) <= 3
    assert all(tally([everything[end]], [clip.truth[end]]).hits[0] > 0.2 for end in (0, -1))
    assert set(everything[0].detections.track_id) == {-1}
    for few, many in zip(shown, everything, strict=True):
        assert set(few.detections) <= set(many.detections)


def test_frames_given_one_by_one_in_a_reused_buffer_give_the_same_results(clip, model):
    detector, results, buffer = api.Detector(model), [], np.empty((216, 384), np.uint8)
    for frame in open_recording(clip.path):
        buffer[:] = frame.luma
        results += detector.update(buffer, frame.time_s)
        assert not results or frame.time_s - results[-1].time_s < 0.501
    results += detector.flush()
    assert [list(one.detections) for one in results] == [
        list(one.detections) for one in api.detect(clip.path, model=model)
    ]
    with pytest.raises(api.MotewatchError, match="uint8"):
        detector.update(np.zeros((8, 8), np.float32), 99)


def test_the_formats_agree_and_every_run_is_the_same(clip, tmp_path):
    shutil.copy(clip.path, tmp_path / "=three.mp4")
    runs = [motewatch("detect", "=three.mp4", "--threads", threads, cwd=tmp_path).stdout for threads in (1, 2)]
    assert runs[0] == runs[1]
    lines = [json.loads(line) for line in runs[0].splitlines()]
    assert [line["frame"] for line in lines] == list(range(120))
    expected = np.array(
        [[line["frame"], one["track_id"], *one["xyxy"]] for line in lines for one in line["detections"]]
    )

    rows = list(csv.DictReader(motewatch("detect", "=three.mp4", "--format", "csv", cwd=tmp_path).stdout.splitlines()))
    assert rows[0]["source"] == "'=three.mp4"
    columns = ("frame", "track_id", "left", "top", "right", "bottom")
    assert np.array([[float(row[name]) for name in columns] for row in rows]) == pytest.approx(expected, abs=0.011)

    empty = plant(tmp_path / "empty.mp4", [], duration_s=1).path
    assert motewatch("detect", clip.path, empty, "--format", "mot", "--out", tmp_path / "out").returncode == 0
    assert (tmp_path / "out/empty.txt").read_text() == ""
    read = read_mot(tmp_path / "out/three.txt", Kind.EXACT)
    table = [
        [index, track, *box] for index, one in read.items() for track, box in zip(one.track_id, one.xyxy, strict=True)
    ]
    assert np.array(table) == pytest.approx(expected, abs=0.021)


def test_an_address_is_refused_without_its_password():
    with pytest.raises(api.MotewatchError, match="an address") as caught:
        api.detect("rtsp://admin:s3cr@127.0.0.1:1/live")
    assert "s3cr" not in str(caught.value)


def test_each_bad_file_gets_one_line_and_the_rest_are_done(clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("These are not the frames that you are looking for.\n" * 200)
    (tmp_path / "junk.avi").write_bytes(bytes(5000))
    (tmp_path / "junk.jpg").write_bytes(b"\xff\xd8 nothing")
    (tmp_path / "bare").mkdir()
    with wave.open(str(tmp_path / "sound.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    bad = {
        "absent.mp4": "no such file",
        "empty.mp4": "empty",
        "notes.txt": "not a video",
        "junk.avi": "not a video",
        "sound.wav": "not a video",
        "junk.jpg": "not a picture",
        "bare": "no pictures",
    }
    result = motewatch("detect", *bad, clip.path, "--out", "out", cwd=tmp_path)
    *complaints, done = result.stderr.splitlines()
    assert result.returncode == 1
    for line, (name, cause) in zip(complaints, bad.items(), strict=True):
        assert line.startswith(f"{name}: ")
        assert cause in line
    assert "120 frames, 3 tracks" in done
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["three.jsonl"]


def test_results_never_replace_labels_or_each_other(clip, tmp_path):
    shutil.copy(clip.path, tmp_path)
    (tmp_path / "three.txt").write_text("labels")
    result = motewatch("detect", "three.mp4", clip.path, "--format", "mot", "--out", ".", cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 2)
    assert (tmp_path / "three.txt").read_text() == "labels"


@pytest.mark.parametrize("size_wh", [(1, 1), (7, 300), (333, 97), (5000, 40)])
def test_a_single_picture_of_any_size_gets_a_result(size_wh, tmp_path, model):
    cv2.imwrite(str(tmp_path / "a.png"), np.random.default_rng(0).integers(255, size=size_wh[::-1], dtype=np.uint8))
    (result,) = api.detect(tmp_path / "a.png", model=model, conf=0)
    assert result.frame.size_wh == size_wh
    assert ((result.detections.xyxy >= 0) & (result.detections.xyxy <= size_wh * 2)).all()


def test_render_writes_what_browsers_play_with_a_magnified_inset(clip, tmp_path):
    assert motewatch("detect", clip.path, "--render", "--out", tmp_path).returncode == 0
    content = (tmp_path / "three.detections.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(tmp_path / "three.detections.mp4") as container:
        video = container.streams.video[0]
        assert (video.codec_context.name, video.codec_context.pix_fmt, video.frames) == ("h264", "yuv420p", 120)
    drawn, plain = (
        list(open_recording(path))[20].bgr().astype(int) for path in (tmp_path / "three.detections.mp4", clip.path)
    )
    left, top, right, bottom = clip.truth[20].xyxy[0].astype(int)
    assert np.abs(drawn - plain)[top - 8 : bottom + 8, left - 8 : right + 8].max() > 100
    inset = drawn[-72:-20, -72:-8].mean(axis=2)
    assert (inset < np.median(inset) - 30).sum() > 2 * (right - left) * (bottom - top)


def test_help_loads_nothing_heavy_and_the_public_names_are_few():
    code = "import sys, motewatch.main; print([m for m in ('numpy', 'pydantic', 'torch', 'grpc') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert dir(api) == ["Detection", "Detections", "Detector", "Model", "MotewatchError", "Result", "detect"]
