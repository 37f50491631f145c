import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.detection.detections import Detections
from motewatch_edge.tracking.tracker import MAX_TRACKS, Tracker


def dots(centres_xy, score=0.95):
    return Detections.from_rows(np.array([[x - 1.5, y - 1.5, x + 1.5, y + 1.5, score, 0] for x, y in centres_xy]))


def follow(positions, fps, duration_s, score=0.95):
    """Each frame's track ids."""
    tracker = Tracker((3000, 3000))
    times_s = np.arange(0, duration_s, 1 / fps)
    return [tracker.update(dots(positions(time_s), score), time_s, 0.5).track_id.tolist() for time_s in times_s]


@given(fps=st.sampled_from([5, 10, 30, 60]), speed=st.floats(0, 400), heading=st.floats(0, 6.3))
def test_a_3_px_object_keeps_one_id_at_any_speed_and_rate(fps, speed, heading):
    ids = follow(lambda t: [1500 + t * speed * np.array([np.cos(heading), np.sin(heading)])], fps, 3)
    assert ids[0] == [-1]
    assert ids[fps:] == [[1]] * (2 * fps)


def test_crossing_objects_keep_their_ids():
    ids = follow(lambda t: [(100 * t, 100 * t), (300 - 100 * t, 100 * t)], 20, 3)
    assert ids[-1] == ids[15] == [1, 2]


@pytest.mark.parametrize(("hidden_s", "last_id"), [(1, 1), (4, 1), (6, 2)])
def test_a_track_outlasts_a_short_absence_only(hidden_s, last_id):
    assert follow(lambda t: [] if 2 < t < 2 + hidden_s else [(30 * t, 50)], 10, 10)[-1] == [last_id]


@pytest.mark.parametrize("other", [lambda t: (30 * t, 150), lambda t: (330 - 30 * t, 50)], ids=["aside", "backwards"])
def test_what_appears_off_a_hidden_tracks_course_is_a_new_track(other):
    assert follow(lambda t: [(30 * t, 50)] if t < 2 else [other(t)] if t > 5 else [], 10, 7)[-1] == [2]


@pytest.mark.parametrize(
    ("score", "place", "last_id"),
    [(0.7, lambda t: 50 + 8 * np.sin(3 * t), -1), (0.7, lambda t: 50 + 8 * t, 1), (0.9, lambda t: 50, 1)],
    ids=["sways", "walks", "hovers plainly"],
)
def test_a_wary_tracker_wants_travel_or_a_high_score(score, place, last_id):
    tracker = Tracker((300, 100))
    ids = [tracker.update(dots([(place(t), 50)], score), t, 0.6, wary=True).track_id[0] for t in np.arange(0, 9, 0.1)]
    assert (max(ids), ids[-1]) == (last_id, last_id)


def test_what_enters_where_another_has_just_left_is_a_new_track():
    ids = follow(lambda t: [(100 - 50 * t, 200)] if t < 2 else [(50 * (t - 2.6), 210)] if t > 2.6 else [], 10, 4)
    assert (ids[15], ids[-1]) == ([1], [2])


def test_faint_or_fleeting_detections_are_never_confirmed():
    assert np.max(follow(lambda t: [(10, 10)], 30, 10, score=0.3)) == -1
    rng = np.random.default_rng(0)
    assert np.max(follow(lambda t: rng.random((1, 2)) * (1920, 1080), 30, 20)) == -1


def test_the_table_is_bounded_and_confirmed_tracks_survive_a_swarm():
    rng, tracker = np.random.default_rng(0), Tracker((10**7, 10**7))
    for index in range(40):
        swarm = rng.random((2 * MAX_TRACKS * (index > 30), 2)) * 1e6 + 1000
        found = tracker.update(dots([(index, 0), *swarm]), index / 30, 0.5)
        assert len(tracker._tracks) <= MAX_TRACKS
    assert found.track_id[0] == 1
    assert tracker.confirmed()[1] == (0, 0, 0)
