"""Made-up records, whose contents follow from their ids."""

import random
import time

from motewatch_proto.v1.records_pb2 import Event, Record, TrailPoint


def event(
    name: str, revision: int = 1, picture_bytes: int = 0, camera: str = "gate", time_us: int | None = None
) -> Record:
    rng = random.Random(name)
    body = Event(
        ended=revision > 1,
        duration_s=revision,
        score=rng.random(),
        class_name="object",
        model_id="made-up",
        frame_width_px=1920,
        frame_height_px=1080,
        trail=[TrailPoint(time_s=step / 4, x=rng.randrange(1920), y=rng.randrange(1080)) for step in range(8)],
        context_jpeg=rng.randbytes(picture_bytes),
    )
    time_us = time.time_ns() // 1000 if time_us is None else time_us
    return Record(id=name, revision=revision, camera=camera, time_us=time_us, event=body)
