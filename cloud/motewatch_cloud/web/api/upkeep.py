"""How the aggregator itself is doing: its alerts, and the messages that it set aside."""

from collections.abc import Collection
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from motewatch_cloud.clock import now_us
from motewatch_cloud.schemas import Page, Time
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import Store


class Receiver(BaseModel):
    name: str
    waiting: int = Field(description="Alerts that are due and have not been taken.")
    last_sent: Time | None = Field(
        description="When the latest alert that it took was raised, if in the last two days."
    )
    problem: str = Field(description="Why the latest attempt failed, if it did.")


class Reject(BaseModel):
    number: int
    site: str
    time: Time = Field(validation_alias="time_us")
    reason: str
    size_bytes: int


def router(store: Store, receivers: Collection[str]) -> APIRouter:
    api = APIRouter(tags=["upkeep"])

    @api.get("/receivers")
    def list_receivers() -> Page[Receiver]:
        outbox, items = tables.outbox.c, []
        for name in receivers:
            own = select(outbox.time_us).filter_by(receiver=name)
            due = own.filter_by(state="pending").where(outbox.due_us <= now_us()).with_only_columns(func.count())
            last_sent = store.value(own.filter_by(state="sent").order_by(outbox.number.desc()).limit(1))
            problem = store.value(select(tables.receivers.c.problem).filter_by(name=name)) or ""
            items.append(Receiver(name=name, waiting=store.value(due), last_sent=last_sent, problem=problem))
        return Page(items=items)

    @api.get("/rejects")
    def rejects() -> Page[Reject]:
        """The latest 1,000 messages that could never be stored, newest first."""
        columns = (column for column in tables.rejects.c if column.name != "content")
        rows = store.rows(select(*columns).order_by(tables.rejects.c.number.desc()))
        return Page(items=[Reject.model_validate(dict(row)) for row in rows])

    @api.get("/rejects/{number}", response_class=Response)
    def rejected_message(number: Annotated[int, Path(ge=0, lt=2**62)]) -> Response:
        """Its first 64 KiB, as it came."""
        content = reading.one(store, tables.rejects, "message", number=number)["content"]
        return Response(content, media_type="application/octet-stream")

    return api
