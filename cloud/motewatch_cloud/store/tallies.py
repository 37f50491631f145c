"""Each camera's hours watched, events and verdicts, summed by the hour and by the day as they change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, func, select

from motewatch_cloud.clock import DAY_US, HOUR_US
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store, add, put

SUMS = ("watched_ms", "events", "real", "false_alarm")


def recount(connection: Connection, gone: Iterable[Row], come: Iterable[Row]) -> None:
    """Takes rows of events or of watches: as they were before a change, and as they are after it."""
    changes: dict[tuple[str, str, int], Counter[str]] = defaultdict(Counter)
    for sign, rows in ((-1, gone), (1, come)):
        for row in rows:
            change = changes[row["site"], row["camera"], row["time_us"] // HOUR_US * HOUR_US]
            if "verdict" not in row:
                change["watched_ms"] += sign * round(1000 * row["duration_s"])
                continue
            change["events"] += sign
            if row["verdict"]:
                change[row["verdict"]] += sign
    sums = [
        {"span_us": span_us, "start_us": hour_us // span_us * span_us, "site": site, "camera": camera}
        | {name: change[name] for name in SUMS}
        for (site, camera, hour_us), change in changes.items()
        if any(change.values())
        for span_us in (HOUR_US, DAY_US)
    ]
    add(connection, tables.tallies, sums)
    put(connection, tables.cameras, [{"site": site, "camera": name} for site, name in {key[:2] for key in changes}])


def since(store: Store, hour_us: int, **only: str) -> Sequence[Row]:
    """A row for each camera with anything to show, from the hours up to the next midnight and the days after it."""
    columns, midnight_us = tables.tallies.c, -(-hour_us // DAY_US) * DAY_US
    hours = (columns.span_us == HOUR_US) & (columns.start_us >= hour_us) & (columns.start_us < midnight_us)
    days = (columns.span_us == DAY_US) & (columns.start_us >= midnight_us)
    query = select(columns.site, columns.camera, *(func.sum(columns[name]).label(name) for name in SUMS))
    rows = store.rows(query.filter_by(**only).where(hours | days).group_by(columns.site, columns.camera))
    return sorted(
        (row for row in rows if row["events"] or row["watched_ms"]), key=lambda row: (row["site"], row["camera"])
    )
