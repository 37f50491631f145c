"""Operators' verdicts, and what they add up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select, update

from motewatch_cloud.clock import now_us
from motewatch_cloud.errors import NotFoundError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store, reserve
from motewatch_cloud.store.filters import Filter, Verdict

_MOST_MAPPED, _MAPPED_POINTS = 500, 12


@dataclass
class Tally:
    watched_s: float = 0
    events: int = 0
    real: int = 0
    false_alarm: int = 0


def judge(store: Store, site: str, event_id: str, verdict: Verdict | None) -> Row:
    with store.writing() as connection:
        values = {"verdict": verdict, "judged_us": verdict and now_us(), "change": reserve(connection, 1)[0]}
        statement = update(tables.events).filter_by(id=event_id, site=site).values(values).returning(tables.events)
        if (row := connection.execute(statement).mappings().first()) is None:
            raise NotFoundError("there is no such event.")
        return row


def tallies(store: Store, wanted: Filter) -> dict[tuple[str, str], Tally]:
    """By site and camera."""
    found: dict[tuple[str, str], Tally] = defaultdict(Tally)
    watches, events = tables.watches.c, tables.events.c
    watched = select(watches.site, watches.camera, func.sum(watches.duration_s).label("total"))
    for row in store.rows(watched.where(*wanted.conditions(tables.watches)).group_by(watches.site, watches.camera)):
        found[row["site"], row["camera"]].watched_s = row["total"]
    counts = (func.count().filter(events.verdict == verdict).label(verdict) for verdict in ("real", "false_alarm"))
    counted = select(events.site, events.camera, func.count().label("total"), *counts)
    for row in store.rows(counted.where(*wanted.conditions(tables.events)).group_by(events.site, events.camera)):
        tally = found[row["site"], row["camera"]]
        tally.events, tally.real, tally.false_alarm = row["total"], row["real"], row["false_alarm"]
    return found


def false_alarm_trails(store: Store, wanted: Filter) -> list[list[tuple[float, float]]]:
    """A few points of each of the latest false alarms, from 0 to 1 across and down."""
    events = tables.events.c
    query = select(events.trail, events.frame_width_px.label("width"), events.frame_height_px.label("height"))
    query = query.where(events.verdict == "false_alarm", *wanted.conditions(tables.events))
    rows = store.rows(query.order_by(events.time_us.desc()).limit(_MOST_MAPPED))
    return [_thinned(row["trail"], max(row["width"], 1), max(row["height"], 1)) for row in rows if row["trail"]]


def _thinned(trail: Sequence[Sequence[float]], width: int, height: int) -> list[tuple[float, float]]:
    stride = -(-len(trail) // _MAPPED_POINTS)
    return [(round(x / width, 3), round(y / height, 3)) for _, x, y in trail[::stride]]
