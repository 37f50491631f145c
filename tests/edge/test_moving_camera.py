import cv2
import numpy as np
import pytest

from motewatch_edge.detection.detector import Detector
from motewatch_edge.stacks.odometry import Odometry
from motewatch_edge.stacks.planes import within
from motewatch_edge.stacks.poses import AT_REST, carried
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import open_recording
from motewatch_edge.video.writer import VideoWriter
from tests.rig.weather import bad_weather

FPS = 10


def ground(seed, size_wh=(900, 500), contrast=30):
    rng = np.random.default_rng(seed)
    layers = (cv2.GaussianBlur(rng.standard_normal(size_wh[::-1], np.float32), (0, 0), px) for px in (1.5, 4, 12))
    return 120 + contrast * sum(layer / layer.std() for layer in layers) / 2


def sweep(seed, count, size_wh=(320, 240), px_a_frame=4.0):
    """From the ground to each frame: at rest, and then a pan with jerks, roll, zoom and perspective."""
    rng, middle_xy = np.random.default_rng(seed), np.divide(size_wh, 2)
    steps = rng.normal([px_a_frame, 0, 0, 0.002, 0], [px_a_frame / 2, 1.5, 0.15, 0.002, 1e-5], (count, 5))
    steps[:4] = 0
    for x, y, degrees, zoom, lean in steps.cumsum(axis=0):
        turn = np.vstack([cv2.getRotationMatrix2D(middle_xy, degrees, 1 + zoom), [lean, 0, 1]])
        yield turn @ [[1, 0, -60 - x], [0, 1, -100 - y], [0, 0, 1]]


def shot(scene, view, index, size_wh=(320, 240), noise=1.5):
    picture = cv2.warpPerspective(scene, view, size_wh, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return (picture + np.random.default_rng(index).normal(0, noise, picture.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("seed", "size_wh", "px_a_frame"), [(0, (320, 240), 4), (1, (96, 96), 1), (2, (1280, 720), 25)]
)
def test_the_camera_is_followed_to_a_fraction_of_a_pixel(seed, size_wh, px_a_frame):
    scene, views = ground(seed, (size_wh[0] + 600, size_wh[1] + 260)), list(sweep(seed, 16, size_wh, px_a_frame))
    odometry = Odometry()
    poses = [odometry.update(shot(scene, view, at + 1, size_wh), (at + 1) / FPS) for at, view in enumerate(views)]
    assert all(pose is AT_REST for pose in poses[:4])
    points_xy = np.multiply([[0.3, 0.3], [0.7, 0.3], [0.5, 0.7]], size_wh)
    for old, new in ((5, 10), (15, 10)):
        truth_xy = carried(points_xy, views[new] @ np.linalg.inv(views[old]))
        assert carried(points_xy, poses[old].to(poses[new])) == pytest.approx(truth_xy, abs=0.6)


@pytest.mark.parametrize("what", ["cloud", "lorry", "exposure", "noise", "blank"])
def test_a_fixed_camera_stays_at_rest_whatever_passes(what):
    scene, other = ground(0, (320, 240)), ground(1, (600, 240), contrast=10 if what == "cloud" else 50)
    odometry = Odometry()
    for at in range(35):
        now = scene * (1 + 0.3 * (what == "exposure") * np.sin(at / 4)) * (what != "blank")
        if what == "cloud":
            now[:195] = other[:195, at : at + 320]
        elif what == "lorry":
            now[45:200] = other[45:200, 5 * at : 5 * at + 320]
        picture = shot(now, np.eye(3), at, noise=25 if what == "noise" else 1.5)
        assert odometry.update(picture, at / FPS) is AT_REST


@pytest.mark.parametrize(("ground_px", "px_s"), [(50, 8), (0, 1.2)], ids=["over a horizon", "creeping"])
def test_a_sky_full_of_cloud_does_not_move_the_camera(ground_px, px_s):
    size_wh, odometry = (960, 540), Odometry()
    sky, land = ground(1, size_wh), ground(2, size_wh)
    for at in range(40):
        picture = shot(sky, np.array([[1, 0, px_s * at / FPS], [0, 1, 0], [0, 0, 1]]), at, size_wh)
        picture[540 - ground_px :] = (land[:ground_px] * 1.5 - 60).clip(0, 255)
        assert odometry.update(picture, at / FPS) is AT_REST


@pytest.mark.parametrize("size_wh", [(1, 1), (2000, 2), (3, 900), (40, 32), (41, 700)])
def test_frames_of_any_shape_are_stacked(size_wh):
    rng, stacker = np.random.default_rng(0), Stacker(StackSpec(offsets_s=(-0.2, 0), memory_s=2, size_multiple=16))
    frames = [Frame.from_array(rng.integers(110, 140, size_wh[::-1], np.uint8), at / FPS) for at in range(6)]
    assert len(list(stacker.run(frames))) == 6


@pytest.mark.parametrize("followed", [False, True])
def test_a_panning_camera_gives_one_track_for_the_object_and_none_for_the_scene_or_its_caption(followed):
    scene, frames, truth_xy = ground(3), [], []
    for at, view in enumerate(sweep(3, 60)):
        x, y = (220 + 4 * at, 200) if followed else (330 + 0.8 * at, 150 + 1.5 * at)
        dot = np.exp(-((np.arange(900) - x) ** 2 + (np.arange(500)[:, None] - y) ** 2) / 3, dtype=np.float32)
        picture = shot(scene + 110 * dot, view, at)
        cv2.putText(picture, "GATE 2", (10, 225), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
        picture[40, 250] = 255  # A dead pixel.
        frames.append(Frame.from_array(picture, at / FPS))
        truth_xy.append(carried(np.array([[x, y]]), view) + 0.5)
    results = list(Detector().run(frames))[25:]
    assert [result.detections.track_id.tolist() for result in results] == [
        results[0].detections.track_id[:1].tolist()
    ] * 35
    found_xy = np.vstack([result.detections.centre_xy for result in results])
    assert found_xy == pytest.approx(np.vstack(truth_xy[25:]), abs=1.5)


def test_a_camera_that_travels_for_ever_stays_aligned():
    """Each frame is an eighth closer than the last, to a scene that looks the same again after 6 frames."""
    y, x = np.mgrid[-48:48, -48:48] + 0.5
    rng, angle, octave = np.random.default_rng(0), np.arctan2(y, x), np.log2(np.hypot(x, y))
    waves = np.column_stack([rng.integers(-14, 15, 40), rng.integers(1, 3, 40), rng.random(40)])
    pictures = [
        (128 + 9 * sum(np.sin(a * angle + 2 * np.pi * (b * (octave - at / 6) + c)) for a, b, c in waves)).astype(
            np.uint8
        )
        for at in range(6)
    ]
    frames = (Frame.from_array(pictures[at % 6], at / FPS) for at in range(500))
    stacks = list(Stacker(StackSpec(offsets_s=(-0.1, 0))).run(frames))
    assert sum(stack.pose is AT_REST for stack in stacks[2:]) > 1
    assert (
        np.median([cv2.absdiff(*stack.planes).mean() for stack in stacks[-100:]])
        < cv2.absdiff(*pictures[:2]).mean() / 3
    )


def test_a_window_of_a_stack_is_that_part_of_its_whole_planes():
    scene, frames, rng = ground(3), [], np.random.default_rng(0)
    for at, view in enumerate(sweep(3, 30)):
        picture = cv2.putText(shot(scene, view, at), "GATE 2", (10, 225), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
        frames.append(Frame.from_array(picture, at / FPS))
    for stack in Stacker(StackSpec(offsets_s=(0, -0.5, 0.5), memory_s=2)).run(frames):
        for left, top in ((0, 190), rng.integers(0, 200, 2)):
            window = np.s_[top : top + 64, left : left + 64]
            apart = np.subtract(within(stack.planes, window), [plane[window] for plane in stack.planes], dtype=int)
            assert np.abs(apart).max() <= 1
    assert len(stack.pose.fixtures_xy)


def test_waves_that_drift_past_a_thin_shore_do_not_move_the_camera(tmp_path):
    scene, x264 = bad_weather("water", 106)
    with VideoWriter(path := tmp_path / "lake.mp4", FPS, x264) as writer:
        for frame, _ in scene.play(8, FPS):
            writer.write(frame.luma, frame.time_s)
    odometry = Odometry()
    assert all(odometry.update(frame.luma, frame.time_s) is AT_REST for frame in open_recording(path))
