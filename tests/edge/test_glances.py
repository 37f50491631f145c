import numpy as np
import pytest

from motewatch_edge.detection.glances import glance
from motewatch_edge.detection.judge import Judge
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.frame import Frame

SIZE_WH = (650, 360)


class Counting(Model):
    scans = 0

    def detect(self, stack, *more):
        self.scans += stack.frame.size_wh == SIZE_WH
        return super().detect(stack, *more)


def stacks(model, places, count, fps):
    """Dots of 2 px, 40 grey levels above noise."""
    rng = np.random.default_rng(0)

    def frame(time_s):
        picture = rng.integers(98, 103, SIZE_WH[::-1], np.uint8)
        for x, y in np.rint(places(time_s)).astype(int):
            picture[y - 1 : y + 1, x - 1 : x + 1] += 40
        return Frame.from_array(picture, time_s)

    return list(Stacker(model.metadata.stack).run(frame(at / fps) for at in range(count)))


def test_a_glance_finds_what_the_whole_frame_gives_once_each_also_at_its_edges():
    model, starts_xy = Model(), np.array([[4, 60], [300, 170], [318, 180], [640, 340], [500, 4]])
    stack = stacks(model, lambda t: starts_xy + np.array([[0, 1], [1, 0], [0, 1], [0, -1], [1, 0]]) * 20 * t, 21, 10)[
        15
    ]
    whole = (found := model.detect(stack))[found.score > 0.5]
    glanced = (found := glance(model, stack, whole.centre_xy + np.array([9, -12])))[found.score > 0.5]
    assert len(whole) == len(glanced) == 5
    whole, glanced = (some[np.argsort(some.xyxy[:, 0])] for some in (whole, glanced))
    assert glanced.centre_xy == pytest.approx(whole.centre_xy, abs=0.3)
    assert glanced.score == pytest.approx(whole.score, abs=0.05)


@pytest.mark.parametrize(("fps", "px_s"), [(10, 15), (10, 290), (30, 290)])
def test_an_object_is_confirmed_at_most_a_scan_later_and_then_seen_in_every_frame(fps, px_s):
    model, shown, scans = Counting(), {}, {}
    seen = stacks(model, lambda t: [(10 + px_s * (t - 1), 100)] if t > 1.05 else np.zeros((0, 2)), 3 * fps, fps)
    for scan_s in (0, 0.2):
        judge, model.scans = Judge(scan_s=scan_s), 0
        shown[scan_s], scans[scan_s] = [len(judge(model, stack).detections) for stack in seen], model.scans
    first = shown[0.2].index(1)
    assert first - shown[0].index(1) <= 0.2 * fps
    assert shown[0.2][first:] == [1] * (3 * fps - first)
    assert (scans[0], scans[0.2] <= 3 * 5 + 2) == (3 * fps, True)


def test_in_a_hurry_scans_are_fewer_and_a_track_is_still_seen_in_every_frame():
    model, judge = Counting(), Judge()
    seen, model.scans = stacks(model, lambda t: [(10 + 40 * t, 100)], 30, 10), 0
    shown, scanned = zip(*((len(judge(model, one, True).detections), judge.scanned) for one in seen), strict=True)
    assert shown[10:] == (1,) * 20
    assert (scanned[::5], sum(scanned), model.scans) == ((True,) * 6, 6, 6)


def test_a_crowd_is_scanned_in_every_frame():
    model, judge = Counting(), Judge()
    seen = stacks(model, lambda t: [(50 * n + 30 * t, 25 * n) for n in range(1, 12)], 20, 10)
    assert [len(judge(model, stack).detections) for stack in seen][8:] == [11] * 12
    assert model.scans >= 19
