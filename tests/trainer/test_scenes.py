import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.models.mote import STACK, plainness
from motewatch_trainer.samples.crops import Crops, _erased, crop_table
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.samples.pool import Pool
from motewatch_trainer.scenes import shapes
from motewatch_trainer.scenes.camera import Camera, Optics
from motewatch_trainer.scenes.movers import Mover
from motewatch_trainer.scenes.scene import Scene
from motewatch_trainer.scenes.scenery import Scenery


def lone_dot(x, y, size_px=3.0, tone=220.0, speed=20.0, shake_px=0.0):
    optics = Optics(noise=0, shake_px=shake_px)
    scenery = Scenery.from_picture(np.full((64 + 2 * optics.margin_px,) * 2, 50))
    mover = Mover(shapes.dot, size_px, np.array([0, 2.0]), np.array([[x - speed, y], [x + speed, y]]), (tone,))
    return Scene(scenery, Camera(np.random.default_rng(0), optics, (64, 64)), [mover]).render(1.0)


@given(st.floats(20, 44), st.floats(20, 44), st.floats(2, 12), st.sampled_from([0, 2]))
def test_a_label_is_centred_on_its_object_to_a_fraction_of_a_pixel(x, y, size_px, shake_px):
    frame, labels = lone_dot(x, y, size_px, shake_px=shake_px)
    light = frame.luma - 50.0
    centroid = [(light.sum(axis=axis) * (np.arange(64) + 0.5)).sum() / light.sum() for axis in (0, 1)]
    assert labels.centre_xy[0] == pytest.approx(centroid, abs=0.25)
    assert (labels.size_wh[0, 0], labels.kind[0]) == (pytest.approx(size_px), Kind.EXACT)


@pytest.mark.parametrize("how", [{"tone": 51}, {"speed": 0}])
def test_what_nobody_could_find_is_ignored(how):
    assert lone_dot(30, 30, **how)[1].kind.tolist() == [Kind.IGNORED]


def test_crops_follow_from_the_seed_and_the_index():
    first, again, other = (Crops(Episodes([], [], 52), STACK, seed)[3] for seed in (0, 0, 1))
    assert all(map(torch.equal, first, again, strict=True))
    assert not torch.equal(first[0], other[0])


def test_labels_follow_the_pixels_through_every_change_that_the_pool_makes():
    torch.manual_seed(0)
    planes, pool = torch.zeros(1, 2, 36, 36, dtype=torch.uint8), Pool(4, 1, torch.device("cpu"))
    planes[0, :, 20:22, 8:14] = 255
    pool.add(planes, torch.tensor([[[11.0, 21, 6, 2, Kind.EXACT]]]))
    for _ in range(4):
        batch, labels = pool.batch(100)
        for (picture, restlessness), ((x, y, width, height, _),) in zip(batch, labels.int().tolist(), strict=True):
            inside = restlessness[y - height // 2 : y + height // 2, x - width // 2 : x + width // 2]
            assert inside.sum() == restlessness.sum() == 12 * 255
            assert picture[y, x] != picture[0, 0]


def test_mote_is_taught_neither_what_an_encoder_erased_nor_the_parts_of_a_giant():
    picture = np.full((100, 100), 120, np.uint8)
    picture[20:22, 20:22], picture[60, 60] = 150, 140
    labels = Labels.from_rows([(20, 20, 22, 22, Kind.EXACT, 0), (59, 59, 62, 62, Kind.EXACT, 1)])
    assert _erased(picture, labels).tolist() == [False, True]
    sized = Labels.from_rows([(0, 0, side, 10, Kind.EXACT, 0) for side in (40, 60, 90)])
    assert crop_table(sized)[:3, 4].tolist() == [Kind.EXACT, Kind.IGNORED, 0]


def test_plainness_ranks_an_object_in_clear_sky_over_one_in_clutter_and_that_over_a_speck():
    behind = torch.full((3, 1, 36, 36), 120, dtype=torch.uint8)
    behind[1, 0, ::2] = 160
    now = behind.clone()
    now[:2, 0, 17:20, 17:20], now[2, 0, 18, 18] = 40, 130
    clear, cluttered, speck = plainness(now, behind).tolist()
    assert 1 > clear > 0.95 > cluttered > 0.75 > 0.5 > speck
