from contextlib import closing
from itertools import islice
from threading import Event

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.live import LiveSource
from motewatch_edge.cameras.sources import Throttle


def test_times_go_on_rising_when_a_source_is_read_again_after_a_fault(camera):
    source, times_s = LiveSource(CameraConfig.model_validate(camera)), []
    for count in (40, 1):
        with closing(source.read(Throttle(None), Event())) as arrivals:
            times_s += [arrival.frame.time_s for arrival in islice(arrivals, count)]
    assert times_s[-1] > times_s[-2]
