"""Which events or notices a request is about."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, FromClause, literal_column, select

from motewatch_cloud.clock import to_us
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Store
from motewatch_proto.streams import MAX_NAME_LENGTH

Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]
Score = Annotated[float, Field(ge=0, le=1)]
Verdict = Literal["real", "false_alarm"]
Conditions = list[ColumnElement[bool]]


class Filter(BaseModel, frozen=True, extra="forbid"):
    """A misspelt name is refused, since ignoring it would answer another question."""

    site: Name | None = None
    camera: Name | None = None
    since: datetime | None = Field(None, description="From this time on. Without a zone, a time is in UTC.")
    until: datetime | None = Field(None, description="Before this time.")

    def conditions(self, store: Store, table: FromClause) -> Conditions:
        conditions: Conditions = [
            table.c[name] == value for name in ("site", "camera") if (value := getattr(self, name))
        ]
        if self.since:
            conditions.append(table.c.time_us >= to_us(self.since))
        if self.until:
            conditions.append(table.c.time_us < to_us(self.until))
        return conditions


class EventFilter(Filter, frozen=True):
    zone: Name | None = None
    min_score: Score | None = None
    max_score: Score | None = None
    verdict: Verdict | Literal["none", "any"] | None = Field(
        None, description="`none` is not reviewed, `any` reviewed."
    )

    def conditions(self, store: Store, table: FromClause) -> Conditions:
        conditions, sets = super().conditions(store, table), tables.zone_sets.c
        if self.min_score:
            conditions.append(table.c.score >= self.min_score)
        if self.max_score is not None:
            conditions.append(table.c.score <= self.max_score)
        if self.verdict:
            verdict = table.c.verdict
            special = {"none": verdict.is_(None), "any": verdict.is_not(None)}
            conditions.append(special.get(self.verdict, verdict == self.verdict))
        # These are looked up first, since a planner that cannot see the values cannot tell the rare from the common.
        if self.camera and not self.site:
            sites = [row["site"] for row in store.rows(select(tables.cameras).filter_by(camera=self.camera))]
            conditions.append(table.c.site.in_(sites))
        if self.zone:
            found = [row["zone_set"] for row in store.rows(select(sets.zone_set).where(sets.zone == self.zone))]
            conditions += [table.c.zone_set.in_(found), table.c.zone_set != literal_column("0")]
        return conditions
