import numpy as np
import pytest

from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.geometry import area, bounds, outline, shared_area
from motewatch_edge.detection.seams import merged
from motewatch_edge.detection.tiles import Tiling, tiled
from motewatch_edge.errors import SourceError
from tests.rig.shapes import bar, blobs, painted

TILING = Tiling(tile_px=128, input_px=128, overlap_px=32)
SIDE_BY_SIDE = np.array([[0, 0, 100, 100], [70, 0, 170, 100]])


def scene(random, tiling, lengths_px, oriented):
    """Bars whose boxes do not touch, most of them across a tile's edge or corner."""
    size_wh = tuple(random.integers(200, 500, 2).tolist())
    image, taken, tiles = np.zeros(size_wh[::-1], np.uint8), np.empty((0, 4, 2)), tiling.tiles(size_wh)
    for _ in range(40):
        corner_xy = tiles[random.integers(len(tiles)), [random.choice([0, 2]), random.choice([1, 3])]]
        centre_xy = np.where(random.random(2) < 0.7, corner_xy + random.normal(0, 6, 2), random.uniform(0, size_wh))
        shape_wh = np.array([random.uniform(*lengths_px), random.uniform(8, 16)])
        degrees = random.choice([0, 90, *random.uniform(-90, 90, 4)])
        room = bar(centre_xy, shape_wh + 4, degrees)
        room = room if oriented else outline(bounds(room[None]))[0]
        if (room > 0).all() and (room < size_wh).all() and shared_area(room, taken).sum() < 1e-6:
            taken = np.concatenate([taken, [room]])
            painted(image, bar(centre_xy, shape_wh, degrees))
    return image


def rough(random, rows):
    """As a network gives them: a little off, and each with its own score."""
    rows[:, :4] += random.uniform(-0.45, 0.45, (len(rows), 4))
    rows[:, 4] = random.uniform(0.4, 0.9, len(rows))
    return rows


@pytest.mark.parametrize("oriented", [False, True])
@pytest.mark.parametrize(
    ("lengths_px", "input_px"), [((8, 28), 128), ((8, 28), 192), ((40, 120), 128), ((20, 330), 128)]
)
def test_every_object_is_found_once_and_whole_wherever_the_seams_fall(oriented, lengths_px, input_px):
    tiling, objects = TILING.model_copy(update={"input_px": input_px}), 0
    for seed in range(30):
        image = scene(random := np.random.default_rng(seed), tiling, lengths_px, oriented)
        truth = Detections.from_rows(blobs(image, oriented)).outline

        def run(planes, random=random):
            return rough(random, blobs(np.uint8(planes[0] > 120), oriented))

        found = Detections.from_rows(tiled(run, [image], image.shape[::-1], tiling)).outline
        assert len(found) == len(truth), seed
        shared = shared_area(truth[:, None], found)
        iou = shared / (area(truth)[:, None] + area(found) - shared)
        assert (iou.max(axis=1, initial=0) > 0.65).all(), seed
        objects += len(truth)
    assert objects > 100


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        pytest.param(
            [[92, 10, 100, 20, 0.8, 0]],
            [[92, 10, 120, 20, 0.6, 1]],
            [[92, 10, 120, 20, 0.8, 1]],
            id="a lorry's cab is no car",
        ),
        pytest.param(
            [[80, 10, 90, 20, 0.9, 0]],
            [[80, 10, 91, 20, 0.8, 0], [80, 10, 130, 20, 0.01, 0]],
            [[80, 10, 90, 20, 0.9, 0], [80, 10, 130, 20, 0.01, 0]],
            id="a wild guess does not come between two good boxes",
        ),
        pytest.param(
            [[90, 10, 100, 20, 0.9, 0]], [[90, 10, 160, 20, 0.01, 0]], [[90, 10, 100, 20, 0.9, 0]], id="nor stretch one"
        ),
        pytest.param(
            [[75, 10, 85, 20, 0.9, 0], [78, 10, 88, 20, 0.7, 0]],
            [[75, 10, 85, 20, 0.6, 0], [78, 10, 88, 20, 0.8, 0]],
            [[75, 10, 85, 20, 0.9, 0], [78, 10, 88, 20, 0.8, 0]],
            id="close neighbours stay two",
        ),
        pytest.param(
            [[80, 10, 90, 20, 0.9, 0]],
            [[75, 5, 140, 60, 0.8, 1]],
            [[75, 5, 140, 60, 0.8, 1], [80, 10, 90, 20, 0.9, 0]],
            id="a car on a ferry stays, though only one tile found each",
        ),
        pytest.param([], [], [], id="nothing"),
    ],
)
def test_what_two_tiles_say_of_their_seam(left, right, expected):
    found = [np.array(rows, float).reshape(-1, 6) for rows in (left, right)]
    assert sorted(merged(found, SIDE_BY_SIDE).tolist()) == expected


def test_tiles_cover_the_picture_at_one_scale_and_a_small_picture_fills_the_input():
    tiling, shown = Tiling(tile_px=100, input_px=200, overlap_px=20), []
    assert tiling.tiles((250, 60)).tolist() == [[0, 0, 100, 60], [80, 0, 180, 60], [150, 0, 250, 60]]
    assert len(tiling.tiles((180, 100))) == 2
    for size_wh in ((250, 60), (20, 50), (1, 3000)):
        image = np.zeros(size_wh[::-1], np.uint8)
        tiled(lambda planes: shown.append(planes[0].shape) or np.empty((0, 6)), [image], size_wh, tiling)
    assert shown[:5] == [(120, 200)] * 3 + [(200, 80), (200, 2)]
    with pytest.raises(SourceError, match="over 20,000 tiles"):
        tiling.tiles((16_000, 16_000))
