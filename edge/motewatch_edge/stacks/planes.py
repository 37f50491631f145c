"""The planes of a stack from a camera that has moved. Aligning them costs more than a scan, so it waits for need."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, overload

from motewatch_edge.arrays import Image
from motewatch_edge.stacks.poses import Pose, aligned

Window = tuple[slice, slice]
"""Rows and columns, each with a start."""


class Layer(NamedTuple):
    plane: Image
    pose: Pose
    unseen: Image
    """What stands in where it does not reach."""


class Unaligned(Sequence[Image]):
    """Indexing gives whole planes, as seen from `pose`."""

    def __init__(self, layers: Sequence[Layer], pose: Pose) -> None:
        self._layers, self._pose = layers, pose

    def __len__(self) -> int:
        return len(self._layers)

    @overload
    def __getitem__(self, which: int) -> Image: ...
    @overload
    def __getitem__(self, which: slice) -> Sequence[Image]: ...
    def __getitem__(self, which: int | slice) -> Image | Sequence[Image]:
        return self._whole[which]

    def within(self, window: Window) -> list[Image]:
        corner_xy = window[1].start, window[0].start
        return [
            plane[window] if pose is self._pose else aligned(plane, pose, self._pose, unseen[window], corner_xy)
            for plane, pose, unseen in self._layers
        ]

    @cached_property
    def _whole(self) -> list[Image]:
        return [aligned(plane, pose, self._pose, unseen) for plane, pose, unseen in self._layers]


def planes_of(layers: Sequence[Layer], pose: Pose) -> Sequence[Image]:
    return tuple(one.plane for one in layers) if all(one.pose is pose for one in layers) else Unaligned(layers, pose)


def within(planes: Sequence[Image], window: Window) -> list[Image]:
    """A part of each, for the cost of that part."""
    return planes.within(window) if isinstance(planes, Unaligned) else [plane[window] for plane in planes]
