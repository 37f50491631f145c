"""Reaches any frame of a long file without decoding all that comes before it."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from motewatch_edge.arrays import Ints
from motewatch_edge.video.damage import Damage

Packets = Iterable["av.Packet[av.VideoStream] | None"]

_MAX_REORDER = 32  # Frames. Stamps that are further out of order than any codec makes them have jumped back.


@dataclass(frozen=True, eq=False)
class FrameIndex:
    count: int
    stamps: Ints
    """Each frame's timestamp, in order. Empty if the file's stamps cannot be trusted to tell its frames apart."""
    key_stamps: Ints

    @classmethod
    def read(cls, packets: Packets) -> Self:
        count, stored, keys = 0, array("q"), array("q")
        for packet in packets:
            if packet is not None and packet.size:
                count += not packet.is_discard
                if packet.pts is not None and not packet.is_discard:
                    stored.append(packet.pts)
                if packet.pts is not None and packet.is_keyframe:
                    keys.append(packet.pts)
        order = np.argsort(stored, kind="stable")
        stamps = np.array(stored)[order]
        sound = (
            len(stamps) == count > 0
            and min(keys, default=np.inf) <= stamps[0]
            and np.diff(stamps).all()
            and np.abs(order - np.arange(count)).max() <= _MAX_REORDER
        )
        return cls(count, stamps if sound else stamps[:0], np.sort(keys))

    def decode(
        self, container: InputContainer, stream: av.VideoStream, first: int, damage: Damage
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Frames with their indices, from a key frame at or before `first`. Nothing if none can be reached."""
        wanted = self.stamps[first]
        # Some containers land a little after the place that is asked for, and then an earlier one is needed.
        for key_stamp in self.key_stamps[self.key_stamps <= wanted][:-4:-1].tolist():
            container.seek(key_stamp, stream=stream)
            packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))
            key = next(packets, None)
            if key is not None and key.pts is not None and key.pts <= wanted:
                for packet in chain([key], packets):
                    for decoded in damage.decode(stream, packet):
                        damage.see(decoded)
                        yield int(self.stamps.searchsorted(decoded.pts or 0)), decoded
                return
