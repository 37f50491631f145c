from functools import partial
from threading import Event

from motewatch_edge.agent.lanes import DEPTH, Lane, inference_threads


def test_cameras_take_turns_and_an_overloaded_one_keeps_its_newest_stacks():
    done, free = [], Event()
    with inference_threads(1) as threads:
        threads.submit(free.wait)
        busy, calm = Lane(threads), Lane(threads)
        for index in range(50):
            busy.add(partial(done.append, index), wait=False)
        for name in "ab":
            calm.add(partial(done.append, name), wait=False)
        free.set()
        busy.drain()
        calm.drain()
    assert done == [45, "a", 46, "b", 47, 48, 49]
    assert (busy.skipped, calm.skipped) == (50 - DEPTH, 0)


def test_a_lane_that_waits_skips_nothing():
    done = []
    with inference_threads(2) as threads:
        lane = Lane(threads)
        for index in range(500):
            lane.add(partial(done.append, index), wait=True)
        lane.drain()
    assert done == list(range(500))
