"""The tables as they are today. Every change to them needs a migration."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("site", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("camera", Text, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    Column("stored_us", BigInteger, nullable=False),
    Column("ended", Boolean, nullable=False),
    Column("duration_s", Double, nullable=False),
    Column("source_time_s", Double, nullable=False),
    Column("class_name", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("width_px", Double, nullable=False),
    Column("height_px", Double, nullable=False),
    Column("speed_px_s", Double, nullable=False),
    Column("frame_width_px", Integer, nullable=False),
    Column("frame_height_px", Integer, nullable=False),
    Column("model_id", Text, nullable=False),
    Column("zones", JSON, nullable=False),
    Column("trail", JSON, nullable=False),
    Index("events_by_time", "time_us", "id", "site"),
)

# Apart from the events, so that listing them never reads a picture.
pictures = Table(
    "pictures",
    metadata,
    Column("id", Text, primary_key=True),
    Column("site", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("id", Text, primary_key=True),
    Column("site", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("camera", Text, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    Column("stored_us", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("message", Text, nullable=False),
    Index("notices_by_time", "time_us", "id", "site"),
)

previews = Table(
    "previews",
    metadata,
    Column("site", Text, primary_key=True),
    Column("camera", Text, primary_key=True),
    Column("time_us", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
