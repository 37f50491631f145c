"""Verdicts, retention, alerts, and what the console knows of the fleet."""

import json
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

from motewatch_cloud.store.hashes import hash_of

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _new_tables()
    op.drop_index("events_by_time")
    numbers = dict.fromkeys(("context_bytes", "crop_bytes", "stacks_bytes", "size_bytes"), Integer)
    for name, kind in {"zone_set": BigInteger, "delay_s": Double, **numbers, "change": BigInteger}.items():
        op.add_column("events", Column(name, kind, nullable=False, server_default="0"))
    op.add_column("events", Column("verdict", Text))
    op.add_column("events", Column("judged_us", BigInteger))
    op.add_column("notices", Column("change", BigInteger, nullable=False, server_default="0"))
    op.add_column("notices", Column("agent", Text, nullable=False, server_default=""))
    op.execute("INSERT INTO counter VALUES (1, 0)")
    _fill_in()
    _new_indexes()


def _create(table: str, key: dict[str, Any], optional: tuple[str, ...] = (), **columns: Any) -> None:
    keys = (Column(name, kind, primary_key=True, autoincrement=False) for name, kind in key.items())
    op.create_table(table, *keys, *(Column(name, kind, nullable=name in optional) for name, kind in columns.items()))


def _new_tables() -> None:
    big, blob = BigInteger, LargeBinary
    _create("counter", {"id": Integer}, last=big)
    _create("zone_sets", {"zone": Text, "zone_set": big})
    _create(
        "watches", {"id": Text, "site": Text}, revision=big, camera=Text, time_us=big, stored_us=big, duration_s=Double
    )
    _create("cameras", {"camera": Text, "site": Text})
    sums = dict.fromkeys(("watched_ms", "events", "real", "false_alarm"), big)
    _create("tallies", {"span_us": big, "start_us": big, "site": Text, "camera": Text}, (), **sums)
    _create("deleted", {"key": big}, time_us=big)
    _create("rejects", {"number": big}, site=Text, time_us=big, reason=Text, size_bytes=big, content=blob)
    _create("sites", {"site": Text}, seen_us=big, clock_offset_us=big)
    _create("agents", {"site": Text, "agent": Text}, seen_us=big, called_silent=Boolean, report=blob)
    _create(
        "commands",
        {"id": Text},
        ("after", "expected_revision", "sent_revision"),
        **dict.fromkeys(("number", "time_us", "expected_revision", "sent_revision"), big),
        **dict.fromkeys(("site", "agent", "kind", "subject", "rollout", "after", "state", "problem"), Text),
        message=blob,
        received=Double,
    )
    _create("models", {"sha256": Text}, name=Text, size_bytes=big, time_us=big)
    _create("model_parts", {"sha256": Text, "start": big}, time_us=big, content=blob)
    texts = dict.fromkeys(("id", "receiver", "series", "topic", "payload", "state"), Text)
    _create("outbox", {"number": big}, (), **texts, time_us=big, due_us=big, refusals=Integer)
    _create("cooldowns", {"key": Text}, until_us=big, latest_us=big, deferred=Text)
    _create("receivers", {"name": Text}, holder=Text, until_us=big, problem=Text)


def _new_indexes() -> None:
    for name, columns in {
        "events_by_time": "time_us site camera score verdict zone_set",
        "events_by_site": "site time_us camera score verdict zone_set",
        "events_by_camera": "site camera time_us score verdict zone_set",
        "events_by_score": "score",
        "events_by_age": "stored_us verdict size_bytes",
        "events_by_change": "change",
        "notices_by_change": "change",
        "watches_by_age": "stored_us",
        "deleted_by_time": "time_us",
        "commands_by_state": "state",
        "outbox_by_id": "id",
        "outbox_by_receiver": "receiver state number",
    }.items():
        op.create_index(name, name.partition("_by_")[0], columns.split())
    for name, columns, where in (
        ("events_by_zone", "zone_set time_us site camera score verdict", text("zone_set <> 0")),
        ("events_by_verdict", "verdict time_us site camera score zone_set", text("verdict IS NOT NULL")),
    ):
        op.create_index(name, "events", columns.split(), sqlite_where=where, postgresql_where=where)


def _fill_in() -> None:
    for kind in ("context", "crop"):
        op.execute(
            f"UPDATE events SET {kind}_bytes = coalesce((SELECT length(content) FROM pictures"
            f" WHERE pictures.id = events.id AND pictures.site = events.site AND kind = '{kind}'), 0)"
        )
    op.execute(
        "UPDATE events SET size_bytes = context_bytes + crop_bytes + length(CAST(trail AS TEXT)) + 700,"
        " delay_s = (stored_us - time_us) / 1e6 - duration_s"
    )
    op.execute(
        "INSERT INTO sites SELECT site, max(seen_us), 0 FROM (SELECT site, stored_us AS seen_us FROM events"
        " UNION ALL SELECT site, time_us FROM previews) AS seen GROUP BY site"
    )
    op.execute("INSERT INTO cameras SELECT DISTINCT camera, site FROM events")
    for span_us in (3600 * 10**6, 86_400 * 10**6):
        op.execute(
            f"INSERT INTO tallies SELECT {span_us}, time_us / {span_us} * {span_us}, site, camera, 0, count(*), 0, 0"
            " FROM events GROUP BY 2, 3, 4"
        )
    connection = op.get_bind()
    for stored in connection.scalars(text("SELECT DISTINCT CAST(zones AS TEXT) FROM events")).all():
        if zones := sorted(set(json.loads(stored))):
            values = {"stored": stored, "zone_set": hash_of(*zones)}
            connection.execute(
                text("UPDATE events SET zone_set = :zone_set WHERE CAST(zones AS TEXT) = :stored"), values
            )
            connection.execute(
                text("INSERT INTO zone_sets VALUES (:zone, :zone_set) ON CONFLICT DO NOTHING"),
                [values | {"zone": zone} for zone in zones],
            )
