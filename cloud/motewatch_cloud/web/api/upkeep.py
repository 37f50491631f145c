"""How the aggregator itself is doing: its alerts, and the messages that it set aside."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from motewatch_cloud.alerts.outbox import Outbox
from motewatch_cloud.alerts.settings import AlertSettings
from motewatch_cloud.clock import now_us
from motewatch_cloud.errors import NotFoundError
from motewatch_cloud.health import Health
from motewatch_cloud.schemas import Page, Time
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import Store


class Status(BaseModel):
    problem: str = Field(description="Why the aggregator is not ready. Until it is, sites will seem silent.")


class Receiver(BaseModel):
    name: str
    rules: list[str]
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


def router(store: Store, settings: AlertSettings, health: Health, outbox: Outbox) -> APIRouter:
    api = APIRouter(tags=["upkeep"])

    @api.get("/status")
    async def status() -> Status:
        return Status(problem=health.problem)

    @api.post("/receivers/{name:path}/test", status_code=202)
    def test_receiver(name: str) -> None:
        """Queue an alert of the type `test` for it."""
        if name not in settings.receivers:
            raise NotFoundError("there is no such receiver.")
        with store.writing() as connection:
            outbox.test(connection, name)
        outbox.committed()

    @api.get("/receivers")
    def list_receivers() -> Page[Receiver]:
        columns, items = tables.outbox.c, []
        for name in settings.receivers:
            own = select(columns.time_us).filter_by(receiver=name)
            due = own.filter_by(state="pending").where(columns.due_us <= now_us()).with_only_columns(func.count())
            last_sent = store.value(own.filter_by(state="sent").order_by(columns.number.desc()).limit(1))
            problem = store.value(select(tables.receivers.c.problem).filter_by(name=name)) or ""
            rules = [rule for rule in settings.alerts if name in settings.receivers_of(rule)]
            items.append(
                Receiver(name=name, rules=rules, waiting=store.value(due), last_sent=last_sent, problem=problem)
            )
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
