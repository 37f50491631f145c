import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.detection.zoom import Zoom, clusters, zoomed

SEEDS = st.integers(0, 2**32)


def occupying(*cells, pixels=10):
    """A 1600x1000 mask, whose cells are 100 px square, with some pixels in each of those columns and rows."""
    mask = np.zeros((1000, 1600), bool)
    for column, row in cells:
        mask[100 * row + 50, 100 * column : 100 * column + pixels] = True
    return mask


@pytest.mark.parametrize(
    ("cells", "zoom", "crops"),
    [
        ([], Zoom(), []),
        ([(3, 2)], Zoom(), [[290, 190, 410, 310]]),
        ([(3, 2)], Zoom(least_px=101), []),
        ([(3, 2)], Zoom(crops=0), []),
        ([(3, 2), (4, 3)], Zoom(), [[280, 180, 520, 420]]),
        ([(0, 0), (1, 0), (15, 9)], Zoom(), [[0, 0, 220, 110]]),
        ([(0, 0), (14, 9), (15, 9)], Zoom(crops=3), [[1380, 890, 1600, 1000], [0, 0, 110, 110]]),
    ],
)
def test_clusters_are_the_largest_groups_of_touching_cells_grown_by_a_fifth(cells, zoom, crops):
    assert clusters(occupying(*cells), zoom).tolist() == crops


def test_only_the_fifteen_fullest_cells_are_joined():
    full = occupying(*((column, row) for column in range(5) for row in range(3)), pixels=20)
    sparse = occupying(*((column, 2) for column in range(16)))
    assert clusters(full | sparse, Zoom(growth=1)).tolist() == [[0, 0, 500, 300]]


@given(SEEDS, st.integers(1, 700), st.integers(1, 700), st.floats(0, 1), st.integers(0, 4))
def test_crops_of_any_mask_lie_in_it_and_hold_something(seed, width, height, share, most):
    mask = np.random.default_rng(seed).random((height, width)) < share**8
    crops = clusters(mask, Zoom(crops=most, least_px=20))
    assert len(crops) <= most
    for left, top, right, bottom in crops:
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height
        assert (right - left) * (bottom - top) >= 20**2
        assert mask[top:bottom, left:right].any()


class Blobs:
    """A detector of bright patches, whose score says which look found them."""

    def __init__(self):
        self.shapes = []

    def __call__(self, planes):
        self.shapes.append(planes[0].shape)
        left, top, width, height, _ = cv2.connectedComponentsWithStats(np.uint8(planes[0] > 127))[2][1:].T
        looks = np.full(len(left), len(self.shapes))
        return np.column_stack([left, top, left + width, top + height, looks, 0 * looks]) * 1.0, planes[0] / 255


@given(SEEDS, st.integers(1, 3))
def test_the_second_look_neither_doubles_loses_nor_moves_an_object(seed, most):
    rng, plane, boxes = np.random.default_rng(seed), np.zeros((320, 512), np.uint8), []
    for place in rng.choice(32 * 20, 150, replace=False):
        left, top = np.array([place % 32, place // 32]) * 16 + 2 * rng.integers(3, size=2)
        plane[top : top + 8, left : left + 10] = 255
        boxes.append([left, top, left + 10, top + 8])
    zoom, network = Zoom(crops=most, least_px=0, growth=1, factor=2), Blobs()
    rows, crops = zoomed(network, [plane], zoom, 32), clusters(plane > 0, zoom)
    assert sorted(rows[:, :4].tolist()) == sorted(boxes)
    inside = ((rows[:, None, :2] >= crops[:, :2]) & (rows[:, None, 2:4] <= crops[:, 2:])).all(axis=2).any(axis=1)
    assert inside.any()
    assert ((rows[:, 4] > 1) == inside).all()
    assert len(network.shapes) == 1 + len(crops)
    assert not (np.array(network.shapes) % 32).any()


def test_a_large_crop_is_looked_at_in_parts():
    plane, network = np.zeros((1280, 1280), np.uint8), Blobs()
    corners = [(left, left * 9 // 10 // 2 * 2) for left in range(0, 1270, 20)]
    for left, top in corners:
        plane[top : top + 8, left : left + 8] = 255
    rows = zoomed(network, [plane], Zoom(cells=40, factor=2), 32)
    assert sorted(rows[:, :4].tolist()) == [[left, top, left + 8, top + 8] for left, top in corners]
    assert len(network.shapes) > 2
    assert np.max(network.shapes) <= 1280
    assert (rows[:, 4] > 1).mean() > 0.9


def test_an_empty_picture_gets_one_look():
    network = Blobs()
    assert zoomed(network, [np.zeros((64, 64), np.uint8)], Zoom(), 32).shape == (0, 6)
    assert network.shapes == [(64, 64)]
