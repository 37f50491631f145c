"""Video files."""

import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from motewatch_edge.errors import SourceError
from motewatch_edge.video.clock import Clock
from motewatch_edge.video.damage import Damage
from motewatch_edge.video.decoding import Converter
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.seeking import FrameIndex
from motewatch_edge.video.truncation import declared_duration_s, ends_abruptly

log = logging.getLogger(__name__)

_TEXT_ART = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg will play a text file as video.
_ISO_SUFFIXES = {".mp4", ".mov", ".m4v"}


class VideoFile:
    def __init__(self, path: Path, fallback_fps: float, threads: int = 1) -> None:
        self.path = path
        self._threads, self._fallback_fps = threads, fallback_fps
        with self._open() as container:
            stream = self._stream(container)
            self.fps = float(stream.guessed_rate or stream.average_rate or fallback_fps)
            self._duration_s = declared_duration_s(container, stream)
            self.frame_count = stream.frames or round(self._duration_s * self.fps) or None
            self._counted, self._in_stored_order = bool(stream.frames), _in_stored_order(container, stream)

    @cached_property
    def index(self) -> FrameIndex:
        """Takes one pass over the file, without decoding."""
        with self._open() as container:
            return FrameIndex.read(_packets(container, self._stream(container)))

    def count_frames(self) -> int:
        """`frame_count` is only an estimate where the header states no number."""
        return self.frame_count if self._counted and self.frame_count else self.index.count

    def __iter__(self) -> Iterator[Frame]:
        """Every frame that can be decoded. Damage is logged as a warning, once, at the end."""
        return (frame for _, frame in self.sample(range(sys.maxsize)))

    def sample(self, indices: range) -> Iterator[tuple[int, Frame]]:
        """The frames at these places, found by seeking where the file allows it."""
        convert, damage = Converter(), Damage()
        if indices.start and not self._in_stored_order and indices.start < len(self.index.stamps):
            for index, timed in self._seek(indices, damage):
                yield index, replace(convert(*timed), damaged=damage.take())
                indices = range(index + indices.step, indices.stop, indices.step)
            if not indices or indices.start >= self.index.count:
                return
        for index, timed in islice(enumerate(self._decode(damage)), indices.start, indices.stop, indices.step):
            yield index, replace(convert(*timed), damaged=damage.take())

    def _seek(self, indices: range, damage: Damage) -> Iterator[tuple[int, tuple[av.VideoFrame, float]]]:
        with self._open() as container, suppress(av.FFmpegError):
            stream = self._decoder(container)
            start_s = float(int(self.index.stamps[0]) * (stream.time_base or 0))
            for index, decoded in self.index.decode(container, stream, indices.start, damage):
                if index in indices:
                    yield index, (decoded, (decoded.time or 0) - start_s)
                if index + indices.step >= indices.stop and (index in indices or index >= indices.stop):
                    return

    def _decode(self, damage: Damage) -> Iterator[tuple[av.VideoFrame, float]]:
        clock, frames, packets = Clock(self.fps), 0, 0
        with self._open() as container:
            stream = self._decoder(container)
            for packet in _packets(container, stream):
                packets += packet is not None and packet.size > 0
                for decoded in damage.decode(stream, packet):
                    frames += 1
                    damage.see(decoded)
                    yield decoded, clock.tick(None if _in_stored_order(container, stream) else decoded.time)
            if clock.now_s is None:
                raise SourceError(f"{self.path}: no frame could be decoded. The file is truncated or damaged.")
            held_s = clock.now_s + clock.interval_s
            # A frame count is exact, but AVI counts dropped frames too; a duration covers the last frame loosely.
            if packets != stream.frames and held_s < self._duration_s - (0 if stream.frames else 0.5) - 1e-3:
                log.warning(
                    "%s: the file is truncated. Read the %d frames that it holds, %.1f s of %.1f s.",
                    *(self.path, frames, held_s, self._duration_s),
                )
            elif damage.faults or ends_abruptly(self.path, container.format.name):
                log.warning(
                    "%s: the file is truncated or damaged. Read the %d frames that it holds.", self.path, frames
                )

    def _open(self) -> InputContainer:
        try:
            # The prefix stops FFmpeg from reading a colon in the name as a protocol.
            return av.open(f"file:{self.path}", container_options={"framerate": str(self._fallback_fps)})
        except av.FFmpegError as error:
            if isinstance(error, PermissionError):
                raise SourceError(f"{self.path}: no permission to read it.") from None
            hint = ", or truncated before its index was written" if self.path.suffix.lower() in _ISO_SUFFIXES else ""
            raise SourceError(f"{self.path}: not a video or picture{hint}.") from None

    def _decoder(self, container: InputContainer) -> av.VideoStream:
        stream = self._stream(container)
        stream.codec_context.thread_count = self._threads
        stream.codec_context.thread_type = "AUTO"
        return stream

    def _stream(self, container: InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if stream.codec_context is None:
                raise SourceError(f"{self.path}: there is no decoder for its video. Convert it to H.264.")
            if not stream.disposition & Disposition.attached_pic and stream.codec_context.name not in _TEXT_ART:
                return stream
        raise SourceError(f"{self.path}: not a video or picture.")


def _in_stored_order(container: InputContainer, stream: av.VideoStream) -> bool:
    """AVI stamps frames in the order in which they are stored, not shown."""
    return container.format.name == "avi" and stream.codec_context.has_b_frames


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet[av.VideoStream] | None]:
    try:
        yield from container.demux(stream)
    except av.FFmpegError:
        yield None  # Drains the frames that the decoder still holds.
