"""Runs a model over labelled clips, through the edge's own stacker and judge."""

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from motewatch_edge.detection.judge import SCAN_S, Judge
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.spec import MAX_LOOKAHEAD_S
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.frame import Frame
from motewatch_trainer.datasets.clips import Clip
from motewatch_trainer.metrics.pool import Findings

SCORED_CONF = 0.01
LEAD_IN_S = 10.0


class View(NamedTuple):
    """How a model's output is judged."""

    threshold: float
    conf: float | None = SCORED_CONF
    """None for only what an operator would be shown."""
    raw: bool = False
    """The network's own detections, without the tracker's help."""


def watch(
    model: Model, takes: Iterable[Iterable[Frame]], views: Sequence[View], only: Container[int | None] | None = None
) -> list[Findings]:
    """One for each view, the first of which decides where the model looks.

    Each frame must carry its index; with `only`, any others just fill stacks.
    """
    judges = [Judge(view.conf, 0 if view.raw else SCAN_S) for view in views]
    stacker, parts = Stacker(model.metadata.stack), [list[Findings]() for _ in views]
    for frames in takes:
        for stack in (stack for stack in stacker.run(frames) if only is None or stack.frame.index in only):
            found = judges[0].detect(model, stack)
            for judge, view, kept in zip(judges, views, parts, strict=True):
                if view.raw:
                    shown = found[found.score >= (view.threshold if view.conf is None else view.conf)]
                else:
                    shown = judge.weigh(found, stack, view.threshold).detections
                if len(shown):
                    kept.append(Findings(np.full(len(shown), stack.frame.index), shown))
                # Five arrays for each frame would outweigh what they hold, so parts of like size are merged.
                while len(kept) > 1 and len(kept[-2].frames) <= len(kept[-1].frames):
                    kept[-2:] = [Findings.joined(kept[-2:])]
    return [Findings.joined(kept) for kept in parts]


def takes_of(clip: Clip, lead_in_s: float = LEAD_IN_S) -> Iterator[Iterator[Frame]]:
    """Long stretches that nobody labelled are passed over, but for a lead-in to each label."""
    known, lead_in = clip.known, round(lead_in_s * clip.fps)
    for run in np.split(known, np.flatnonzero(np.diff(known) > 2 * lead_in + clip.fps) + 1) if len(known) else ():
        indices = range(max(run[0] - lead_in, 0), run[-1] + math.ceil(MAX_LOOKAHEAD_S * clip.fps) + 2)
        yield (replace(frame, index=index) for index, frame in clip.recording.sample(indices))
