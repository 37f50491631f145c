"""Signs that a file was cut off. FFmpeg reads most such files to their end without a word."""

import os
from pathlib import Path

import av
from av.container import InputContainer

_LAST_BYTES = {"gif": b";", "mjpeg": b"\xff\xd9", "jpeg_pipe": b"\xff\xd9"}
_FLV_TAGS = (b"\x08", b"\x09", b"\x12")


def declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float:
    """How long the header says that the video is, or 0. Sound may outlast it, so the file's length is a last resort."""
    if stream.frames and stream.time_base and container.format.name == "avi":
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    start_s = float((stream.start_time or 0) * (stream.time_base or 0))
    if tag := stream.metadata.get("DURATION"):
        hours, minutes, seconds = map(float, tag.split(":"))
        return 3600 * hours + 60 * minutes + seconds - start_s
    return (container.duration or 0) / av.time_base - start_s if len(container.streams) == 1 else 0.0


def ends_abruptly(path: Path, format_name: str) -> bool:
    """For formats whose length cannot be trusted: whether the file stops in the middle of one of its units."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 4, 0))
        tail = file.read()
        if format_name == "mpegts":
            return all(size % packet_bytes for packet_bytes in (188, 192, 204))
        if format_name == "flv":  # Each tag is followed by its own length.
            file.seek(max(size - 4 - int.from_bytes(tail), 0))
            return file.read(1) not in _FLV_TAGS
    return not tail.endswith(_LAST_BYTES.get(format_name, b""))
