"""How many events there were, when."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, ColumnElement, func, literal, select

from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, Store
from motewatch_cloud.store.filters import EventFilter


def timeline(store: Store, wanted: EventFilter, first_us: int, step_us: int, end_us: int) -> Sequence[Row]:
    """A count over a range of an index for each bar, which is several times quicker than grouping the events."""
    starts = select(literal(first_us, BigInteger).label("time_us")).cte(recursive=True)
    starts = starts.union_all(select(starts.c.time_us + step_us).where(starts.c.time_us + step_us < end_us))
    events, conditions = (
        tables.events.c,
        wanted.model_copy(update={"since": None, "until": None}).conditions(store, tables.events),
    )
    within = [events.time_us >= starts.c.time_us, events.time_us < starts.c.time_us + step_us, *conditions]

    def count(name: str, *more: ColumnElement[bool]) -> ColumnElement[int]:
        return select(func.count()).where(*within, *more).scalar_subquery().label(name)

    counts = count("events"), *(count(verdict, events.verdict == verdict) for verdict in ("real", "false_alarm"))
    return store.rows(select(starts.c.time_us, *counts).order_by(starts.c.time_us))
