"""The tables as they are today. Every change to them needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _table(name: str, key: dict[str, Any], /, *indexes: Index, optional: str = "", **columns: Any) -> Table:
    """Each column is a name and a type. Only those in `optional` may be null."""
    keys = (Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items())
    others = (Column(column, kind, nullable=column in optional.split()) for column, kind in columns.items())
    return Table(name, metadata, *keys, *others, *indexes)


_RECORD_KEY = {"id": Text, "site": Text}
_RECORD: dict[str, Any] = {"revision": BigInteger, "camera": Text, "time_us": BigInteger, "stored_us": BigInteger}
_JUDGED, _IN_A_ZONE = text("verdict IS NOT NULL"), text("zone_set <> 0")

# One row. Every writer locks it first, so the numbers that it hands out are committed in order.
counter = _table("counter", {"id": Integer}, last=BigInteger)

events = _table(
    "events",
    _RECORD_KEY,
    # These hold all that a filter can ask about, so the rarest filter costs one pass over an index at most.
    Index("events_by_time", "time_us", "site", "camera", "score", "verdict", "zone_set"),
    Index("events_by_site", "site", "time_us", "camera", "score", "verdict", "zone_set"),
    Index("events_by_camera", "site", "camera", "time_us", "score", "verdict", "zone_set"),
    Index(
        "events_by_zone",
        "zone_set",
        "time_us",
        "site",
        "camera",
        "score",
        "verdict",
        sqlite_where=_IN_A_ZONE,
        postgresql_where=_IN_A_ZONE,
    ),
    Index(
        "events_by_verdict",
        "verdict",
        "time_us",
        "site",
        "camera",
        "score",
        "zone_set",
        sqlite_where=_JUDGED,
        postgresql_where=_JUDGED,
    ),
    Index("events_by_score", "score"),
    # And these serve retention and the live feed.
    Index("events_by_age", "stored_us", "verdict", "size_bytes"),
    Index("events_by_change", "change"),
    optional="verdict judged_us angle_deg corners",
    **_RECORD,
    ended=Boolean,
    duration_s=Double,
    source_time_s=Double,
    class_name=Text,
    score=Double,
    width_px=Double,
    height_px=Double,
    speed_px_s=Double,
    frame_width_px=Integer,
    frame_height_px=Integer,
    model_id=Text,
    zones=JSON,
    trail=JSON,
    zone_set=BigInteger,
    delay_s=Double,
    verdict=Text,
    judged_us=BigInteger,
    context_bytes=Integer,
    crop_bytes=Integer,
    stacks_bytes=Integer,
    size_bytes=Integer,
    change=BigInteger,
    angle_deg=Double,
    corners=JSON(none_as_null=True),
)

# Each combination of zones that has occurred, by a hash, so that an index can hold an event's zones in one number.
zone_sets = _table("zone_sets", {"zone": Text, "zone_set": BigInteger})

# Each camera that has had an event or been watched.
cameras = _table("cameras", {"camera": Text, "site": Text})

# Apart from the events, so that listing them never reads a picture.
pictures = _table("pictures", _RECORD_KEY | {"kind": Text}, revision=BigInteger, content=LargeBinary)

notices = _table(
    "notices",
    _RECORD_KEY,
    Index("notices_by_time", "time_us", "id", "site"),
    Index("notices_by_change", "change"),
    **_RECORD,
    kind=Text,
    message=Text,
    agent=Text,
    change=BigInteger,
)

watches = _table(
    "watches",
    _RECORD_KEY,
    Index("watches_by_age", "stored_us"),
    **_RECORD,
    duration_s=Double,
)

tallies = _table(
    "tallies",
    {"span_us": BigInteger, "start_us": BigInteger, "site": Text, "camera": Text},
    watched_ms=BigInteger,
    events=BigInteger,
    real=BigInteger,
    false_alarm=BigInteger,
)

# A hash of each record that retention has deleted, so that a replay neither brings it back nor alerts again.
deleted = _table("deleted", {"key": BigInteger}, Index("deleted_by_time", "time_us"), time_us=BigInteger)

rejects = _table(
    "rejects",
    {"number": BigInteger},
    site=Text,
    time_us=BigInteger,
    reason=Text,
    size_bytes=BigInteger,
    content=LargeBinary,
)

previews = _table("previews", {"site": Text, "camera": Text}, time_us=BigInteger, content=LargeBinary)

# `clock_offset_us` takes a time from the site's clock to the aggregator's.
sites = _table("sites", {"site": Text}, seen_us=BigInteger, clock_offset_us=BigInteger)

agents = _table("agents", {"site": Text, "agent": Text}, seen_us=BigInteger, called_silent=Boolean, report=LargeBinary)

commands = _table(
    "commands",
    {"id": Text},
    Index("commands_by_state", "state"),
    optional="after expected_revision sent_revision",
    number=BigInteger,
    time_us=BigInteger,
    site=Text,
    agent=Text,
    kind=Text,
    subject=Text,
    message=LargeBinary,
    rollout=Text,
    after=Text,
    expected_revision=BigInteger,
    sent_revision=BigInteger,
    state=Text,
    received=Double,
    problem=Text,
)

models = _table("models", {"sha256": Text}, name=Text, size_bytes=BigInteger, time_us=BigInteger)

model_parts = _table("model_parts", {"sha256": Text, "start": BigInteger}, time_us=BigInteger, content=LargeBinary)

outbox = _table(
    "outbox",
    {"number": BigInteger},
    Index("outbox_by_id", "id"),
    Index("outbox_by_receiver", "receiver", "state", "number"),
    id=Text,
    receiver=Text,
    series=Text,
    topic=Text,
    payload=Text,
    time_us=BigInteger,
    due_us=BigInteger,
    refusals=Integer,
    state=Text,
)

cooldowns = _table("cooldowns", {"key": Text}, until_us=BigInteger, latest_us=BigInteger, deferred=Text)

# One aggregator at a time sends to a receiver, so that its alerts keep their order.
receivers = _table("receivers", {"name": Text}, holder=Text, until_us=BigInteger, problem=Text)
