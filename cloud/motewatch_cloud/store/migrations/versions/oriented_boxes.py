"""Events from models of oriented boxes."""

from alembic import op
from sqlalchemy import JSON, Column, Double

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("events", Column("angle_deg", Double))
    op.add_column("events", Column("corners", JSON))
