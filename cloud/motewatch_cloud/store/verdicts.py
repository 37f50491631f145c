"""Operators' verdicts, and where the false alarms lie."""

from collections.abc import Container, Sequence

from sqlalchemy import select

from motewatch_cloud.clock import now_us
from motewatch_cloud.errors import ConflictError, NotFoundError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store, put, reserve
from motewatch_cloud.store.filters import Filter, Verdict
from motewatch_cloud.store.tallies import recount

_MOST_MAPPED, _MAPPED_POINTS = 500, 12


def judge(store: Store, site: str, event_id: str, verdict: Verdict | None, over: Container[str | None] | None) -> Row:
    """With `over`, only an event that has one of those verdicts now."""
    with store.writing() as connection:
        before = connection.execute(select(tables.events).filter_by(id=event_id, site=site)).mappings().first()
        if before is None:
            raise NotFoundError("there is no such event.")
        if over is not None and before["verdict"] not in over:
            raise ConflictError("someone else has changed its verdict meanwhile.")
        row = {**before, "verdict": verdict, "judged_us": verdict and now_us(), "change": reserve(connection, 1)[0]}
        put(connection, tables.events, [row])
        recount(connection, [before], [row])
    return row


def false_alarm_trails(store: Store, wanted: Filter) -> list[list[tuple[float, float]]]:
    """A few points of each of the latest false alarms, from 0 to 1 across and down."""
    events = tables.events.c
    query = select(events.trail, events.frame_width_px.label("width"), events.frame_height_px.label("height"))
    query = query.where(events.verdict == "false_alarm", *wanted.conditions(store, tables.events))
    rows = store.rows(query.order_by(events.time_us.desc()).limit(_MOST_MAPPED))
    return [_thinned(row["trail"], max(row["width"], 1), max(row["height"], 1)) for row in rows if row["trail"]]


def _thinned(trail: Sequence[Sequence[float]], width: int, height: int) -> list[tuple[float, float]]:
    stride = -(-len(trail) // _MAPPED_POINTS)
    return [(round(x / width, 3), round(y / height, 3)) for _, x, y in trail[::stride]]
