"""Made-up records, whose contents follow from their ids."""

import random
import time
from collections.abc import Iterable

from motewatch_proto.v1.control_pb2 import Camera, CameraStatus, GetStatusResponse
from motewatch_proto.v1.records_pb2 import Event, Notice, NoticeKind, Preview, Record, Report, TrailPoint


def event(
    name: str,
    revision: int = 1,
    picture_bytes: int = 0,
    camera: str = "gate",
    time_us: int | None = None,
    points: int = 8,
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
        trail=[TrailPoint(time_s=step / 4, x=rng.randrange(1920), y=rng.randrange(1080)) for step in range(points)],
        context_jpeg=rng.randbytes(picture_bytes),
    )
    time_us = time.time_ns() // 1000 if time_us is None else time_us
    return Record(id=name, revision=revision, camera=camera, time_us=time_us, event=body)


def notice(name: str, kind: str, camera: str = "gate", time_us: int | None = None) -> Record:
    body = Notice(kind=NoticeKind.Value(f"NOTICE_KIND_{kind.upper()}"), message=f"message {name}")
    return Record(id=name, revision=1, camera=camera, time_us=time_us or time.time_ns() // 1000, notice=body)


def preview(camera: str, jpeg: bytes) -> Record:
    return Record(camera=camera, time_us=time.time_ns() // 1000, preview=Preview(jpeg=jpeg))


def report(cameras: Iterable[str], agent: str = "agent", revision: int = 1, clock_error_s: float = 0) -> Record:
    statuses = [CameraStatus(camera=Camera(name=name), state="ok") for name in cameras]
    status = GetStatusResponse(revision=revision, model_id="made-up", model_sha256="0" * 64, cameras=statuses)
    return Record(time_us=round(1e6 * (time.time() + clock_error_s)), report=Report(agent=agent, status=status))
