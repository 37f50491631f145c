"""Generated cameras, for trying motewatch without any of your own."""

import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.sources import Arrival, Outage, Throttle
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.scenes.scenery import View

CAMERAS: dict[str, tuple[View, int]] = {
    "airfield": ("sky", 2),
    "tree-line": ("trees", 1),
    "lake": ("water", 2),
    "roads": ("town", 4),
}

_SIZE_WH = (960, 540)
_FPS = 10
_LOOP_S = 600


class GeneratedCamera:
    live = True

    def __init__(self, config: CameraConfig) -> None:
        self._view, self._seed = CAMERAS.get(config.name, ("town", 0))

    def read(self, throttle: Throttle, stop: Event) -> Iterator[Arrival | Outage]:
        rng = np.random.default_rng(list(self._view.encode()))
        # The first object is in view from the start, so that there is something to see at once.
        starts_s = [-3.0, *(np.arange(3, _LOOP_S - 30, 11) + rng.uniform(0, 6, len(range(3, _LOOP_S - 30, 11))))]
        scene = fair_day(self._view, _SIZE_WH, self._seed, [(start_s, rng.uniform(10, 20)) for start_s in starts_s])
        origin_s = time.monotonic()
        while not stop.wait(-(time.monotonic() - origin_s) % (1 / _FPS)):
            time_s = round((time.monotonic() - origin_s) * _FPS) / _FPS
            if throttle.wants(time_s):
                yield Arrival(replace(scene.render(time_s % _LOOP_S)[0], time_s=time_s), time.monotonic())
