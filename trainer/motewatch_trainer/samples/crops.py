"""Square crops of stacks, cut from episodes by the edge's own stacker."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import Dataset

from motewatch_edge.arrays import Floats, Image, Mask
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.planes import within
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.datasets.regions import black_out, windows
from motewatch_trainer.models.mote import PLAIN_LEVELS
from motewatch_trainer.samples.episodes import Episode, Episodes
from motewatch_trainer.samples.mining import false_alarms

CROPS_PER_EPISODE = 48
MAX_LABELS = 32

_WANTED_PX, _EXCUSED_PX = 48, 68
_MINED_SHARE, _MOST_MINED = 0.4, 32


class Crops(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Item n is the crops of episode n, which depends on nothing but the seed and n.

    Planes are uint8 (crops, planes, side, side). Labels are (crops, MAX_LABELS, 5): centre x and y, width, height and
    `Kind`, with 0 for an unused row.
    """

    def __init__(self, episodes: Episodes, spec: StackSpec, seed: int, miner: Model | None = None) -> None:
        """With a `miner`, some items are instead a few crops round that model's false alarms."""
        self._episodes, self._spec, self._seed, self._miner = episodes, spec, seed, miner

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        cv2.setNumThreads(0)
        rng = np.random.default_rng([self._seed, index])
        if self._miner and rng.random() < _MINED_SHARE:
            alarms = false_alarms(rng, self._miner, _MOST_MINED, self._episodes.min_side_px)
            crops = (self._crop(rng, stack, Labels.from_rows(), focus_xy) for stack, focus_xy in alarms)
        else:
            crops = (self._crop(rng, *pair) for pair in self._stacks(rng, self._episodes.draw(rng)))
        planes, labels = zip(*crops, strict=True)
        return torch.from_numpy(np.stack(planes)), torch.from_numpy(np.stack(labels))

    def _stacks(self, rng: Generator, episode: Episode) -> Iterator[tuple[Stack, Labels]]:
        frames, labels = zip(*episode.shots, strict=True)
        stacks = list(Stacker(self._spec).run(frames))
        usable = np.arange(len(stacks)) if episode.known is None else np.flatnonzero(episode.known)
        for index in rng.choice(usable, CROPS_PER_EPISODE, replace=len(usable) < CROPS_PER_EPISODE):
            # A lone picture shows no motion, so only real objects can be asked of it.
            still = rng.random() < (0.06 if episode.real else 0.03 * (not len(labels[index])))
            yield next(Stacker(self._spec).run([frames[index]])) if still else stacks[index], labels[index]

    def _crop(
        self, rng: Generator, stack: Stack, labels: Labels, focus_xy: Floats | None = None
    ) -> tuple[Image, Floats]:
        side = self._episodes.min_side_px
        slack_wh = np.subtract(stack.frame.size_wh, side)
        corner_xy = rng.random(2) * slack_wh
        if labels.counted.any() and rng.random() < 0.5:
            focus_xy = rng.choice(labels.centre_xy[labels.counted])
        if focus_xy is not None:
            corner_xy = focus_xy - rng.uniform(0.1, 0.9, 2) * side
        corner_xy = corner_xy.clip(0, slack_wh).astype(int)
        left, top = corner_xy
        planes = np.stack(within(stack.planes, np.s_[top : top + side, left : left + side]))
        labels = labels.moved(-corner_xy).seen_in((side, side))
        return planes, crop_table(black_out(planes, labels.ignoring(_erased(planes[0], labels))))


def _erased(now: Image, labels: Labels) -> Mask:
    """An encoder may leave nothing of a faint object. Asked to find it, a network learns to fire on specks of noise."""
    blurred = cv2.blur(now, (2, 2))
    boxes = (blurred[window] for window in windows(labels.xyxy + np.array([-2, -2, 2, 2])))
    return np.array([not box.size or np.ptp(box) < PLAIN_LEVELS for box in boxes], bool)


def label_table(labels: Labels, rows: int) -> Floats:
    """Centre x and y, width, height, `Kind` and class. An unused row is all 0."""
    table = np.zeros((rows, 6), np.float32)
    table[: len(labels)] = np.column_stack([labels.centre_xy, labels.size_wh, labels.kind, labels.class_id])[:rows]
    return table


def crop_table(labels: Labels) -> Floats:
    """Mote knows no classes, and a region that has been painted black is to it an ignored box.

    It must pass over every part of a large object, which the edge finds whole in a shrunken stack.
    """
    size_px = labels.size_wh.max(axis=1)
    labels = labels.ignoring(size_px > _WANTED_PX)[np.flatnonzero((size_px <= _EXCUSED_PX) | labels.regions)]
    return label_table(replace(labels, kind=np.minimum(labels.kind, Kind.IGNORED)), MAX_LABELS)[:, :5]
