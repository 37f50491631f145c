"""The shipped model and the tracker together, on what Temporal-YOLOv8's paper names as its weaknesses."""

import pytest

from tests.rig.ordeals import behind_leaves, followed, large, stopping


@pytest.mark.parametrize("seed", range(2))
def test_an_object_that_stops_for_longer_than_the_memory_keeps_its_track(model, seed):
    tracks, shown = followed(model, stopping(seed))
    assert (tracks, shown > 0.9) == (1, True)


@pytest.mark.parametrize("seed", range(2))
def test_an_object_keeps_its_id_behind_leaves(model, seed):
    tracks, shown = followed(model, behind_leaves(seed))
    assert (tracks, shown > 0.6) == (1, True)


@pytest.mark.parametrize(("seed", "share"), [(0, 0.15), (1, 1 / 3), (2, 1 / 3)])
def test_a_large_object_is_one_track(model, seed, share):
    tracks, shown = followed(model, large(seed, share))
    assert (tracks, shown > 0.7) == (1, True)
