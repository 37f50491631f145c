import uuid
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.cameras.health import PictureHealth
from motewatch_edge.detection.detections import Detections
from motewatch_edge.detection.judge import Result
from motewatch_edge.detection.model import Model
from motewatch_edge.events import samples
from motewatch_edge.events.builder import EventBuilder
from motewatch_edge.events.rules import Rules
from motewatch_edge.events.sighting import MAX_TRAIL
from motewatch_edge.events.watch import WatchClock
from motewatch_edge.stacks.stacker import Stack
from motewatch_edge.tracking.tracker import Tracker
from motewatch_edge.video.frame import Frame
from motewatch_proto.pictures import PICTURES, pictures_of
from tests.rig import models

EPOCH_S = 1_800_000_000
LEFT, RIGHT = ([[x, 0], [x + 0.5, 0], [x + 0.5, 1], [x, 1]] for x in (0, 0.5))


def watch(model, positions, duration_s, rules=None, builder=None, class_at=lambda _: 0):
    """The records for 4 px objects that are at `positions(time_s)` in a 400x200 picture."""
    builder, tracker, records = builder or EventBuilder("gate", uuid.uuid4()), Tracker((400, 200)), []
    for index in range(round(10 * duration_s)):
        time_s, picture = index / 10, np.full((200, 400), 60, np.uint8)
        for x, y in positions(time_s):
            picture[round(y) - 2 : round(y) + 2, round(x) - 2 : round(x) + 2] = 250 - 40 * (index % 2)
        rows = np.array([[x - 2, y - 2, x + 2, y + 2, 0.95, class_at(time_s)] for x, y in positions(time_s)])
        found = tracker.update(Detections.from_rows(rows), time_s, 0.5)
        result = Result(index, found, tracker.confirmed(), found, Frame.from_array(picture, time_s))
        records += builder.update(
            result,
            Stack(result.frame, (picture,) * 8, 0, False),
            EPOCH_S + time_s,
            model,
            Rules.model_validate(rules or {}),
        )
    return records


def walker(time_s):
    """From x = 20 to 140, all in the left half."""
    return [(20 + 30 * (time_s - 1), 100)] if 1 <= time_s <= 5 else []


def test_one_event_is_sent_when_confirmed_when_its_animation_is_whole_and_when_it_ends(model):
    first, filmed, last = records = watch(model, walker, 11, {"zones": [{"name": "yard", "polygon": LEFT}]})
    assert [(one.id, one.revision, one.event.ended) for one in records] == [(first.id, n, n == 4) for n in (1, 2, 4)]
    assert [list(pictures_of(one.event)) for one in records] == [list(PICTURES), ["crop_webp"], ["stack_crops"]]
    assert filmed.event.duration_s == pytest.approx(2, abs=0.3)
    assert first.time_us == last.time_us == (EPOCH_S + 1) * 10**6
    assert first.event.duration_s < 0.7
    event = last.event
    assert (last.camera, event.model_id, event.zones) == ("gate", model.id, ["yard"])
    assert (event.duration_s, event.speed_px_s, event.width_px, event.source_time_s) == pytest.approx((4, 30, 4, 1))
    assert [(point.x, point.y) for point in (event.trail[0], event.trail[-1])] == [(20, 100), (140, 100)]
    assert cv2.imdecode(np.frombuffer(first.event.context_jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (200, 400, 3)
    for record in (first, filmed):
        crops = cv2.imdecodeanimation(np.frombuffer(record.event.crop_webp, np.uint8))[1].frames
        assert len(crops) >= 3
        assert all(crop[58:70, 58:70, :3].min() > 180 for crop in crops), "the object is not enlarged in the middle"


@pytest.mark.parametrize(
    ("rules", "reported"),
    [
        ({"zones": [{"polygon": RIGHT}]}, False),
        ({"masks": [{"polygon": LEFT}]}, False),
        ({"masks": [{"polygon": RIGHT}]}, True),
        ({"zones": [{"polygon": LEFT}], "masks": [{"polygon": LEFT}]}, False),
        ({"zones": [{"polygon": [[0.3, 0.4], [0.4, 0.4], [0.3, 0.7]]}]}, True),
        ({"limits": {"min_size_px": 6}}, False),
        ({"limits": {"max_size_px": 3}}, False),
        ({"limits": {"min_speed_px_s": 40}}, False),
        ({"limits": {"max_speed_px_s": 20}}, False),
        ({"limits": {"min_duration_s": 5}}, False),
        ({"limits": {"min_size_px": 3, "max_speed_px_s": 40, "min_duration_s": 3}}, True),
    ],
)
def test_rules(model, rules, reported):
    assert len({record.id for record in watch(model, walker, 11, rules)}) == reported


def test_an_event_ends_at_its_longest_duration_and_is_not_raised_again(model):
    *_, last = watch(model, walker, 11, {"limits": {"max_duration_s": 2}})
    assert last.event.duration_s == pytest.approx(2)


def test_a_long_track_has_a_bounded_trail_that_still_spans_it(model):
    *_, last = watch(model, lambda t: [(200 + 50 * np.sin(t / 9), 100)] if t < 120 else [], 126)
    assert len(last.event.trail) <= MAX_TRAIL
    assert last.event.trail[-1].time_s == pytest.approx(119.9)
    assert 3 <= len(last.event.stack_crops.crops) <= samples.MAX_CROPS


def test_entering_another_zone_is_reported_at_once(model):
    zones = [{"name": "all", "polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}, {"name": "near", "polygon": RIGHT}]
    records = watch(model, lambda time_s: [(20 + 30 * time_s, 100)], 10, {"zones": zones})
    entered = next(record.event for record in records if "near" in record.event.zones)
    assert (entered.duration_s, entered.ended) == (pytest.approx(6, abs=0.11), False)


@given(st.integers(0, 99), st.integers(0, 79))
def test_a_stack_crop_is_the_detectors_own_pixels_wherever_the_object_is(model, x, y):
    planes = np.random.default_rng(0).integers(256, size=(8, 80, 100), dtype=np.uint8)
    found = replace(Detections.from_rows(np.array([[x - 2, y - 2, x + 2, y + 2, 1, 0]] * 2)), track_id=np.arange(2))
    sampler = samples.Sampler(model.metadata.stack)
    sampler.see(Stack(Frame.from_array(planes[0], 0), tuple(planes), 0, False), found[0], found)
    (crop,) = sampler.crops.crops
    expected = np.pad(planes, ((0, 0), (32, 32), (32, 32)), "edge")[:, y : y + 64, x : x + 64]
    assert np.array_equal(cv2.imdecode(np.frombuffer(crop.png, np.uint8), cv2.IMREAD_UNCHANGED), np.hstack(expected))
    assert [(box.left, box.bottom) for box in crop.boxes] == [(30, 34)] * 2


def test_time_watched_is_kept_by_the_hour_and_leaves_out_gaps():
    clock, latest = WatchClock("gate", uuid.uuid4(), hourly=True), {}
    for time_s in (*range(1000), *range(2000, 4001)):
        latest |= {record.id: record for record in clock.tick(time_s, EPOCH_S + time_s)}
    latest |= {record.id: record for record in clock.flush()}
    hours = [(record.time_us / 1e6 - EPOCH_S, record.watch.duration_s) for record in latest.values()]
    assert hours == [(0, 999 + 1599), (3600, 401)]


def test_a_swarm_degrades_the_camera_instead_of_flooding_and_it_recovers(model):
    def swarm(time_s):
        return (
            [(x, y) for x in range(10, 400, 40) for y in range(10, 200, 40)] if time_s % 6 < 2 and time_s < 30 else []
        )

    rules, builder = {"limits": {"max_events_per_minute": 10}}, EventBuilder("gate", uuid.uuid4())
    assert len({record.id for record in watch(model, swarm, 30, rules, builder)}) == 10 + 2
    assert (builder.storm.degraded, builder.storm.suppressed) == (True, 5 * 50 - 12)
    builder.storm.settle(95, 10)
    assert not builder.storm.degraded


def test_a_frozen_or_covered_picture_is_noticed_and_dusk_is_not():
    rng, health = np.random.default_rng(0), PictureHealth()
    view, clock = np.tile(np.linspace(40, 220, 160), (90, 1)), iter(np.arange(0, 9000, 0.5))

    def after(duration_s, picture):
        frames = (
            Frame.from_array(picture(step).clip(0, 255).astype(np.uint8), next(clock)) for step in range(2 * duration_s)
        )
        return [health.see(frame) for frame in frames]

    def noise():
        return rng.normal(0, 3, view.shape)

    assert set(after(30, lambda _: view + noise())) == {"ok"}
    assert after(25, lambda _: view)[30::19] == ["ok", "frozen"]
    assert after(8, lambda _: 20 + view / 30 + noise())[::15] == ["ok", "covered"]
    assert after(2, lambda _: view + noise())[-1] == "ok"
    assert set(after(1800, lambda step: view * 0.08 ** (step / 3600) + noise())) == {"ok"}


def test_an_events_class_is_the_one_that_most_of_its_track_favours(tmp_path):
    model = Model(models.relabelled(tmp_path / "m.onnx", classes=["bird", "drone" * 40]))
    first, *_, last = watch(model, walker, 11, class_at=lambda time_s: 2 < time_s < 4.5)
    assert (first.event.class_name, last.event.class_name) == ("bird", ("drone" * 40)[:128])
    assert not last.event.HasField("angle_deg")
