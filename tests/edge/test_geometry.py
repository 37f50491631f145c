import cv2
import numpy as np
import pytest

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.geometry import area, bounds, outline, shared_area, turned, unturned


def rectangles(random, count):
    low_xy = random.uniform(0, 40, (count, 2))
    return turned(np.hstack([low_xy, low_xy + random.uniform(1, 40, (count, 2))]), random.uniform(-360, 360, count))


def test_the_shared_area_is_opencvs_whichever_way_round_the_corners_run():
    random = np.random.default_rng(0)
    # Sheared, so that they are not all rectangles.
    first, second = rectangles(random, 3000) @ [[1, 0.3], [0, 1]], rectangles(random, 3000)
    expected = [cv2.intersectConvexConvex(*np.float32(pair))[0] for pair in zip(first, second, strict=True)]
    assert 1000 < np.count_nonzero(expected) < 2900
    for one, other in ((first, second), (second, first[:, ::-1]), (first + 16_000, second + 16_000)):
        assert shared_area(one, other) == pytest.approx(expected, abs=0.01)
    assert shared_area(first[:9, None], second[:7])[4, 5] == shared_area(first[4], second[5])
    assert shared_area(first[:0, None], second).shape == (0, 3000)


@pytest.mark.parametrize("degrees", [0, 1e-12, 30, 45, 90])
def test_sides_that_touch_or_coincide_are_exact(degrees):
    low_xy = np.random.default_rng(1).integers(4, size=(2, 500, 2))
    first, second = np.concatenate([low_xy, low_xy + np.random.default_rng(2).integers(4, size=low_xy.shape)], axis=2)
    expected = (np.minimum(first, second)[:, 2:] - np.maximum(first, second)[:, :2]).clip(0).prod(axis=1)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    first, second = (outline(some) @ [[cos, sin], [-sin, cos]] for some in (first, second))
    assert shared_area(first, second) == pytest.approx(expected, abs=1e-9)
    assert shared_area(first, first) == pytest.approx(area(first), abs=1e-9)


def test_turning_is_clockwise_on_the_screen_and_can_be_undone():
    assert turned(np.array([[-2, -1, 2, 1]]), np.array([90]))[0, 0] == pytest.approx([1, -2])
    corners = rectangles(np.random.default_rng(3), 500)
    xyxy, degrees = unturned(corners)
    assert ((degrees >= -90) & (degrees < 90) & (xyxy[:, 2] - xyxy[:, 0] >= xyxy[:, 3] - xyxy[:, 1])).all()
    assert shared_area(turned(xyxy, degrees), corners) == pytest.approx(area(corners))
    assert bounds(turned(xyxy, degrees)) == pytest.approx(bounds(corners))


def test_detections_keep_their_corners_when_filtered_and_joined():
    oriented = Detections.from_rows(np.array([[0, 0, 4, 2, 0.9, 1, 90], [5, 5, 9, 7, 0.2, 0, 0]]))
    assert oriented.xyxy[0] == pytest.approx([1, -1, 3, 3])
    assert oriented[oriented.score < 0.5][0].corners == ((5, 5), (9, 5), (9, 7), (5, 7))
    upright = Detections.from_rows(np.array([5, 5, 9, 7, 0.2, 0]))
    assert upright[0].corners is None
    assert Detections.joined([upright, upright]).corners is None
    assert Detections.joined([oriented, upright])[2] == oriented[1]
