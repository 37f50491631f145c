"""The marks that a real encoder leaves: blocks, smeared noise, and a pulse at every key frame."""

import io
from collections.abc import Sequence

import av
from numpy.random import Generator

from motewatch_edge.video.decoding import Converter
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.writer import VideoWriter


def any_x264(rng: Generator, fps: float, crf: int | None = None) -> dict[str, str]:
    return {
        "crf": str(crf or rng.integers(17, 34)),
        "preset": str(rng.choice(["ultrafast", "superfast", "veryfast"], p=[0.15, 0.35, 0.5])),
        "g": str(max(round(fps * rng.choice([1, 2, 4, 20])), 1)),
        "bf": str(rng.choice([0, 2])),
        "threads": "1",
    }


def through_h264(rng: Generator, frames: Sequence[Frame], fps: float, crf: int | None = None) -> list[Frame]:
    """The same frames after encoding, with random settings, and decoding. Their sides must be even."""
    buffer = io.BytesIO()
    with VideoWriter(buffer, fps, any_x264(rng, fps, crf)) as writer:
        for frame in frames:
            writer.write(frame.luma, frame.time_s)
    buffer.seek(0)
    with av.open(buffer, "r") as container:
        container.streams.video[0].codec_context.thread_count = 1
        decoded, to_frame = container.decode(video=0), Converter()
        return [to_frame(picture, frame.time_s) for picture, frame in zip(decoded, frames, strict=True)]
