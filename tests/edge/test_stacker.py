import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motewatch_edge.errors import SourceError
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.frame import Frame

SPEC = StackSpec(offsets_s=(0, -0.5, 0.5, -1.5), memory_s=6, size_multiple=16)


def numbered(times_s, size_wh=(40, 24), level=100, first=0):
    """Frames that carry their own number in two pixels."""
    for index, time_s in enumerate(times_s, first):
        picture = np.full(size_wh[::-1], level, np.uint8)
        picture[0, :2] = divmod(index, 256)
        yield Frame.from_array(picture, time_s)


def numbers(stack):
    return [256 * int(plane[0, 0]) + int(plane[0, 1]) for plane in stack.planes[:4]]


@pytest.mark.parametrize("fps", [6, 10, 30, 60])
def test_offsets_are_seconds_at_any_rate(fps):
    stack = list(Stacker(SPEC).run(numbered(np.arange(5 * fps) / fps)))[3 * fps]
    assert np.array(numbers(stack)) / fps == pytest.approx([3, 2.5, 3.5, 1.5], abs=0.17)
    assert numbers(stack)[:3] == [3 * fps, 2.5 * fps, 3.5 * fps]


@given(st.lists(st.floats(0.001, 0.9) | st.just(30.0), min_size=1, max_size=120))
def test_every_frame_gets_one_stack_in_order_and_none_looks_too_far_ahead(intervals_s):
    times_s = np.cumsum(intervals_s)
    stacks = list(Stacker(SPEC).run(numbered(times_s)))
    assert [numbers(stack)[0] for stack in stacks] == list(range(len(times_s)))
    for stack in stacks:
        assert times_s[numbers(stack)].max() <= stack.frame.time_s + 0.502


def test_the_ends_of_a_clip_borrow_from_the_other_side_and_nothing_is_black():
    stacks = list(Stacker(SPEC).run(numbered(np.arange(40) / 20)))
    assert numbers(stacks[0])[:3] == [0, 7, 10]
    assert numbers(stacks[-1])[:3] == [39, 29, 32]
    for stack in stacks:
        assert {plane.shape for plane in stack.planes} == {(32, 48)}
        assert all((plane[1:] == 100).all() for plane in stack.planes[:5])


@pytest.mark.parametrize(
    "after",
    [
        numbered(60 + np.arange(20) / 20, first=20),
        numbered(1 + np.arange(20) / 20, size_wh=(64, 48), first=20),
        numbered(1 + np.arange(20) / 20, level=160, first=20),
        (replace(frame, damaged=frame.time_s == 1) for frame in numbered(1 + np.arange(20) / 20, first=20)),
    ],
    ids=["gap", "size", "day and night", "damage"],
)
def test_no_stack_spans_a_break(after):
    stacks = list(Stacker(SPEC).run([*numbered(np.arange(20) / 20), *after]))
    assert len(stacks) == 40
    for index, stack in enumerate(stacks):
        assert {number < 20 for number in numbers(stack)} == {index < 20}


@pytest.mark.parametrize(("fps", "most"), [(30, 45), (100_000, 270)])
def test_memory_does_not_grow_with_the_clip(fps, most):
    stacker, pictures = Stacker(SPEC), []
    for frame in numbered(np.arange(2000) / fps, size_wh=(32, 32)):
        pictures.append(weakref.ref(frame.luma))
        stacker.push(frame)
    assert sum(picture() is not None for picture in pictures) <= most


def test_memory_holds_the_usual_picture_and_how_restless_it_is():
    def frames():
        for index in range(80):
            picture = np.full((32, 32), 100, np.uint8)
            picture[5, 5] = 90 + 20 * (index % 2)
            picture[20, 20] = 200 if index >= 76 else 100
            yield Frame.from_array(picture, index / 4)

    *_, background, restlessness = list(Stacker(SPEC).run(frames()))[-1].planes
    assert background[5, 5] == pytest.approx(100, abs=1)
    assert 100 < background[20, 20] < 120
    assert (restlessness[5, 5], restlessness[10, 10]) == (120, 0)


@pytest.mark.parametrize("time_s", [1.0, 0.5, float("nan"), float("inf")])
def test_time_must_rise(time_s):
    with pytest.raises(SourceError, match="rise"):
        list(Stacker(SPEC).run(numbered([1.0, time_s])))


def test_a_colour_stack_has_red_green_and_blue_planes_for_each_frame():
    spec = StackSpec(offsets_s=(-0.5, 0), colour="rgb", size_multiple=32)
    frames = (Frame.from_array(np.full((24, 40, 3), (n, 50 + n, 100 + n), np.uint8), n / 10) for n in range(20))
    planes = dict(zip(spec.plane_names, list(Stacker(spec).run(frames))[10].planes, strict=True))
    assert [int(plane[-1, -1]) for plane in planes.values()] == [105, 55, 5, 110, 60, 10]
    assert (planes["frame_1_red"][0, 0], {plane.shape for plane in planes.values()}) == (110, {(32, 64)})


@pytest.mark.parametrize("fps", [10, 30])
def test_close_offsets_far_in_the_past_each_get_their_own_frame(fps):
    spec = StackSpec(offsets_s=[tenths / 10 for tenths in range(-10, 1)])
    stack = list(Stacker(spec).run(numbered(np.arange(4 * fps) / fps)))[3 * fps]
    assert [plane[0, 1] for plane in stack.planes] == list(range(2 * fps, 3 * fps + 1, fps // 10))
