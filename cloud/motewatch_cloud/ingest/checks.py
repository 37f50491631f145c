"""Why a record can never be stored. Whatever passes, both databases take and the API can show."""

import math
import re

from motewatch_proto.streams import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from motewatch_proto.v1.records_pb2 import Event, Record, Report

PASSING = ("preview", "report")
"""The kinds that are neither spooled nor confirmed."""

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_YEAR_9000_US = 221_845_392_000_000_000
_MAX_TRAIL, _MAX_ZONES, _MAX_MESSAGE = 1024, 64, 4096
_MAX_NUMBER = 2**31 - 1


def fault(record: Record, size_bytes: int) -> str:
    """Empty if there is none."""
    kind = record.WhichOneof("body")
    if size_bytes > MAX_RECORD_BYTES:
        return f"it is over {MAX_RECORD_BYTES} bytes"
    if kind is None:
        return "it is not a kind of message that this release reads"
    if kind not in PASSING and not (_ID.fullmatch(record.id) and record.revision):
        return "its id or revision is invalid"
    if not (_names(record.camera) and 0 <= record.time_us < _YEAR_9000_US):
        return "its camera name or time is out of range"
    match kind:
        case "event":
            return _event_fault(record.event)
        case "notice" if len(record.notice.message) > _MAX_MESSAGE or "\0" in record.notice.message:
            return f"its message is over {_MAX_MESSAGE} characters, or holds a NUL"
        case "notice" if not _names(record.notice.agent):
            return "its agent's id is invalid"
        case "watch" if not 0 <= record.watch.duration_s < _MAX_NUMBER:
            return "its duration is out of range"
        case "report":
            return _report_fault(record.report)
    return ""


def _event_fault(event: Event) -> str:
    if len(event.trail) > _MAX_TRAIL or len(event.zones) > _MAX_ZONES:
        return f"it has over {_MAX_TRAIL} trail points or {_MAX_ZONES} zones"
    if not _names(event.class_name, event.model_id, *event.zones):
        return f"one of its names is over {MAX_NAME_LENGTH} characters, or holds a NUL"
    if len(event.corners) not in (0, 8):
        return "its box does not have four corners"
    sizes = event.width_px, event.height_px, event.frame_width_px, event.frame_height_px
    numbers = (
        event.duration_s,
        event.source_time_s,
        event.score,
        event.speed_px_s,
        event.angle_deg,
        *event.corners,
        *sizes,
    )
    along_trail = sum(point.time_s + point.x + point.y for point in event.trail)
    if not (all(abs(number) < _MAX_NUMBER for number in numbers) and math.isfinite(along_trail)):
        return "it holds a number that is out of range"
    return ""


def _report_fault(report: Report) -> str:
    status = report.status
    if not (_ID.fullmatch(report.agent) and _names(status.model_id, *(one.camera.name for one in status.cameras))):
        return "its agent's id, its model's id or a camera's name is invalid"
    if not 0 <= report.preview_s < _MAX_NUMBER:
        return "its time between previews is out of range"
    if status.revision >= _MAX_NUMBER or not _names(report.progress.command_id) or "\0" in report.progress.problem:
        return "its revision or its progress is invalid"
    return ""


def _names(*names: str) -> bool:
    return all(len(name) <= MAX_NAME_LENGTH and "\0" not in name for name in names)
