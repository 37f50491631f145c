"""Hard negatives: what a model fires on in wide scenes of weather, where there is nothing to find.

One such place comes in minutes of video, so crops that are cut at random would hardly ever show one.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from motewatch_edge.arrays import Floats
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.planes import within
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_trainer.models.mote import PLAIN_LEVELS
from motewatch_trainer.scenes.camera import Optics
from motewatch_trainer.scenes.compression import through_h264
from motewatch_trainer.scenes.presets import any_day, random_landscape

_SIZE_WH, _DURATION_S, _FPS = (512, 320), 12, 7
_EVERY, _A_FRAME = 3, 4
_LEAST_SCORE = 0.05


def false_alarms(rng: Generator, model: Model, most: int, least_px: int) -> list[tuple[Stack, Floats]]:
    """The worst in one scene, with their places. There is at least one, if only the middle of a frame."""
    size_wh = max(_SIZE_WH[0], least_px), max(_SIZE_WH[1], least_px)
    scene = any_day(
        rng, Optics.random(rng, _DURATION_S), lambda size: random_landscape(rng, size), size_wh, _DURATION_S
    )
    frames = through_h264(rng, [frame for frame, _ in replace(scene, movers=[]).play(_DURATION_S, _FPS)], _FPS)
    stacks = list(Stacker(model.metadata.stack).run(frames))[::_EVERY]
    alarms = [(0.0, stacks[-1], np.divide(size_wh, 2))]
    for stack in stacks:
        found = model.detect(stack, _LEAST_SCORE)[:_A_FRAME]
        scored = zip(found.score.tolist(), found.centre_xy, strict=True)
        alarms += [(score, stack, xy) for score, xy in scored if not _might_hover(stack, xy)]
    return [alarm[1:] for alarm in sorted(alarms, key=lambda alarm: -alarm[0])[:most]]


def _might_hover(stack: Stack, place_xy: Floats) -> bool:
    """A sharp mark that hardly changes. Pressed to pass over those, a network passes over hovering drones too."""
    left, top = (place_xy.astype(int) - 6).clip(0)
    now, *others, _, _ = within(stack.planes, np.s_[top : top + 12, left : left + 12])
    change = np.median([np.ptp(now.astype(int) - other) for other in others])
    return bool(np.ptp(now) >= max(PLAIN_LEVELS, 2 * change))
