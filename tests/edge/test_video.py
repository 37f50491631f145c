"""Video as it really comes: each form must score like a clean copy."""

import logging
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import motewatch
from motewatch_edge.errors import SourceError
from motewatch_edge.video.clock import Clock
from motewatch_edge.video.recordings import open_recording
from tests.rig.clips import plant
from tests.rig.scoring import tally

CRISP = {
    "libx264": {"crf": "14", "preset": "veryfast"},
    "libx265": {"crf": "14", "preset": "ultrafast", "x265-params": "log-level=none"},
}


@pytest.fixture(scope="module")
def pictures(clip):
    return [frame.bgr() for frame in open_recording(clip.path)]


@pytest.fixture(scope="module")
def clean(clip, model):
    score = tally(motewatch.detect(clip.path, model=model, conf=0.01), clip.truth).average_precision()
    assert score > 0.95
    return score


def encode(path, pictures, codec="libx264", pixels="yuv420p", times_s=None, rotation=0, options=None):
    with av.open(f"file:{path}", "w", options=options or {}) as container:
        stream = container.add_stream(codec, 20, options=CRISP.get(codec, {"qmax": "2"}))
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if times_s is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "gray16le" if picture.dtype == np.uint16 else "bgr24")
            if times_s is not None:
                frame.pts, frame.time_base = round(1000 * times_s[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def thermal(pictures):
    """600 counts out of 65,536."""
    return [(29_000 + 2.4 * cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)).astype(np.uint16) for picture in pictures]


def folder(path, pictures):
    path.mkdir()
    for index, picture in enumerate(pictures):
        cv2.imwrite(str(path / f"Frame {index}.PNG"), picture)
    return path


def turned(quarters):
    return lambda at, ps: encode(at / "a.mp4", [np.rot90(p, -quarters).copy() for p in ps], rotation=90 * quarters)


def stamped(times_s):
    return lambda at, ps: encode(at / "a.mkv", ps, times_s=times_s)


def spliced(at, pictures):
    """Two recordings end to end, so that time jumps back."""
    options = {"mpegts_flags": "initial_discontinuity"}
    halves = [encode(at / "half.ts", part, options=options).read_bytes() for part in (pictures[:60], pictures[60:])]
    (at / "a.ts").write_bytes(b"".join(halves))
    return at / "a.ts"


STEADY_S = np.arange(120) / 20
FORMS = {
    "H.265": lambda at, ps: encode(at / "a.mp4", ps, "libx265"),
    "MJPEG": lambda at, ps: encode(at / "a.avi", ps, "mjpeg", "yuvj420p"),
    "B-frames in AVI": lambda at, ps: encode(at / "a.avi", ps),
    "bare MJPEG": lambda at, ps: encode(at / "a.mjpeg", ps, "mjpeg", "yuvj420p"),
    "10-bit": lambda at, ps: encode(at / "a.mkv", ps, pixels="yuv420p10le"),
    "16-bit thermal": lambda at, ps: encode(at / "a.mkv", thermal(ps), "ffv1", "gray16le"),
    "16-bit folder": lambda at, ps: folder(at / "a", thermal(ps)),
    "folder": lambda at, ps: folder(at / "a", ps),
    "90 degrees": turned(1),
    "180 degrees": turned(2),
    "270 degrees": turned(3),
    "late start": stamped(STEADY_S + 86_400),
    "jump forward": stamped(STEADY_S + 3600 * (STEADY_S > 3)),
    "jump back": spliced,
    "bare H.264": lambda at, ps: encode(at / "a.h264", ps),
    "bare H.265": lambda at, ps: encode(at / "a.hevc", ps, "libx265"),
    "odd size": lambda at, ps: encode(at / "a.mkv", [p[:-3, :-1].copy() for p in ps], pixels="yuv444p"),
    "awkward name": lambda at, ps: encode(at / "Côte d'Azur 10%d rtsp:1.MP4", ps),
}


@pytest.mark.parametrize("form", FORMS)
def test_scores_like_a_clean_copy(form, tmp_path, pictures, clip, clean, model, caplog):
    results = list(motewatch.detect(FORMS[form](tmp_path, pictures), model=model, conf=0.01, fps=20))
    assert tally(results, clip.truth).average_precision() > clean - 0.03
    assert results[0].time_s == 0
    assert np.median(np.diff([result.time_s for result in results])) == pytest.approx(0.05, abs=0.001)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_variable_frame_rate(tmp_path, pictures, clip, clean, model):
    kept = [index for index in range(120) if index % 40 < 15 or index % 3 == 0]
    path = encode(tmp_path / "a.mp4", [pictures[index] for index in kept], times_s=STEADY_S[kept])
    results = list(motewatch.detect(path, model=model, conf=0.01))
    assert [result.time_s for result in results] == pytest.approx(STEADY_S[kept])
    assert tally(results, [clip.truth[index] for index in kept]).average_precision() > clean - 0.03


def test_4k_and_objects_on_the_seams_between_tiles(tmp_path, pictures, clip, model, monkeypatch):
    left, top = 1920 - 192, 1024 - 80
    border = (top, 2160 - 216 - top, left, 3840 - 384 - left)
    large = [
        cv2.copyMakeBorder(picture, *border, cv2.BORDER_CONSTANT, value=(150,) * 3) for picture in pictures[28:68:4]
    ]
    path = encode(tmp_path / "a.mp4", large, times_s=STEADY_S[28:68:4])
    truth = [labels.moved(np.array([left, top])) for labels in clip.truth[28:68:4]]
    results = list(motewatch.detect(path, model=model, conf=0.01))
    assert tally(results, truth).average_precision() > 0.9
    monkeypatch.setattr(model, "_part_px", 4096)
    for tiled, whole in zip(results, motewatch.detect(path, model=model, conf=0.01), strict=True):
        ours, theirs = (np.sort(one.detections.xyxy[one.detections.score > 0.5], axis=0) for one in (tiled, whole))
        assert ours == pytest.approx(theirs, abs=0.05)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("clips") / "empty.ts.mp4", [], duration_s=6, view="trees").path


def switched(at, pictures):
    night = [cv2.cvtColor(255 - cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) for picture in pictures]
    return encode(at / "a.mp4", pictures[:50] + night[50:80] + pictures[80:])


def resized(at, pictures):
    small = [cv2.resize(picture, (320, 180), interpolation=cv2.INTER_AREA) for picture in pictures[60:]]
    (at / "a.ts").write_bytes(encode(at / "0.ts", pictures[:60]).read_bytes() + encode(at / "1.ts", small).read_bytes())
    return at / "a.ts"


def holed(at, pictures):
    content, rng = bytearray(encode(at / "a.ts", pictures).read_bytes()), np.random.default_rng(1)
    for packet in sorted(rng.integers(len(content) // 188 // 3, len(content) // 188, 12), reverse=True):
        del content[188 * packet : 188 * (packet + 1)]
    (at / "a.ts").write_bytes(content)
    return at / "a.ts"


def nudged_in_a_gap(at, pictures):
    moved = [np.roll(picture, 3, axis=1) for picture in pictures[60:]]
    return encode(at / "a.mkv", pictures[:60] + moved, times_s=STEADY_S + 20 * (STEADY_S >= 3))


@pytest.mark.parametrize("upset", [switched, resized, holed, nudged_in_a_gap])
def test_an_upset_raises_no_false_track(upset, tmp_path, empty, model):
    results = list(motewatch.detect(upset(tmp_path, [frame.bgr() for frame in open_recording(empty)]), model=model))
    assert len(results) > 105
    assert not any(result.open_tracks for result in results)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.h264", "a.ts", "a.flv"])
def test_a_truncated_file_gives_what_it_holds_and_says_so(name, tmp_path, pictures, caplog):
    path = encode(tmp_path / name, pictures, options={"movflags": "+faststart"} if "mp4" in name else None)
    assert len(list(open_recording(path))) == 120
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 | 1])
    assert 20 < len(list(open_recording(path))) < 110
    assert "truncated" in caplog.text


def test_a_broken_picture_costs_only_its_own_frame(tmp_path, pictures, model):
    (folder(tmp_path / "a", pictures[:12]) / "Frame 5.PNG").write_bytes(b"junk")
    indices = []
    with pytest.raises(SourceError, match=r"Frame 5\.PNG: not a picture"):
        indices.extend(result.index for result in motewatch.detect(tmp_path / "a", model=model))
    assert indices == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]


@given(st.lists(st.none() | st.integers(-(10**7), 10**7).map(lambda ms: ms / 1000), min_size=1))
def test_any_timestamps_become_times_that_start_at_0_and_rise(stamps_s):
    clock = Clock(25)
    times_s = [clock.tick(stamp_s) for stamp_s in stamps_s]
    assert times_s[0] == 0
    assert (np.diff(times_s) > 0).all()


def test_stamps_that_are_out_of_order_do_not_stretch_time():
    clock = Clock(20)
    times_s = [clock.tick((4 * group + step) / 20) for group in range(50) for step in (0, 3, 1, 2)]
    assert times_s[-1] == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "a.avi", "a.h264"])
def test_any_part_of_a_file_is_what_reading_it_whole_gives(name, tmp_path, pictures, monkeypatch):
    monkeypatch.setitem(CRISP, "libx264", {"preset": "veryfast", "g": "16", "bf": "3", "x264-params": "open-gop=1"})
    recording = open_recording(encode(tmp_path / name, [picture[:64, :96] for picture in pictures]))
    whole = list(recording)
    assert recording.count_frames() == len(whole) == 120
    for first in range(1, 120, 5):
        if first > 16 and name not in ("a.avi", "a.h264"):  # These two have no stamps to seek by.
            monkeypatch.setattr(recording, "_decode", None)
        part = list(recording.sample(indices := range(first, first + 20, 3)))
        assert [index for index, _ in part] == [index for index in indices if index < 120]
        for index, frame in part:
            assert np.array_equal(frame.luma, whole[index].luma)
            assert (frame.time_s, frame.damaged) == (pytest.approx(whole[index].time_s), False)
