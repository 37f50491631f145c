"""Events, their pictures, notices and previews."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "events",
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
    op.create_table(
        "pictures",
        Column("id", Text, primary_key=True),
        Column("site", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "notices",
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
    op.create_table(
        "previews",
        Column("site", Text, primary_key=True),
        Column("camera", Text, primary_key=True),
        Column("time_us", BigInteger, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
