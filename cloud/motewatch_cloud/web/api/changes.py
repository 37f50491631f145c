"""Changes to agents: zones and masks, and models."""

from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy import select

from motewatch_cloud.clock import SECOND_US, now_us
from motewatch_cloud.errors import ConflictError
from motewatch_cloud.fleet import commands, models, requests
from motewatch_cloud.fleet.overview import Zone
from motewatch_cloud.schemas import Page, Time
from motewatch_cloud.store import reading, tables
from motewatch_cloud.store.database import Row, Store
from motewatch_cloud.store.filters import Name
from motewatch_cloud.web.api.events import Part
from motewatch_proto.v1.records_pb2 import SetZones

_MODEL_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class Change(BaseModel):
    id: str
    time: Time = Field(validation_alias="time_us")
    site: str
    agent: str
    kind: Literal["set_zones", "install_model", "roll_back_model"]
    subject: str = Field(description="The camera's name, or the model's SHA-256.")
    state: Literal["waiting", "sent", "applying", "applied", "refused", "cancelled"]
    after: str | None = Field(description="The change that must be applied before this one is sent.")
    received: float = Field(description="The share of a model that the agent has.")
    problem: str


class Zones(BaseModel, extra="forbid"):
    site: Name
    camera: Name
    revision: int = Field(description="The camera's, when its zones were read.")
    zones: list[Zone] = Field(max_length=64)
    masks: list[Zone] = Field(max_length=64)


class Model(BaseModel):
    sha256: str
    name: str
    size_bytes: int
    time: Time = Field(validation_alias="time_us")


class Rollback(BaseModel, extra="forbid"):
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    sites: list[Name] | None = Field(None, min_length=1, max_length=10_000, description="By default, all.")


class Rollout(Rollback):
    watch_s: float = Field(30, ge=1, le=3600, description="How long the first agent tries it.")


def router(store: Store, stale_s: float) -> APIRouter:
    api = APIRouter(tags=["changes"])

    @api.put("/zones", status_code=202)
    def set_zones(wanted: Zones) -> Change:
        """Replace a camera's zones and masks. The change waits for as long as its agent is away."""
        zones, masks = ([zone.message() for zone in kind] for kind in (wanted.zones, wanted.masks))
        with store.writing() as connection:
            message = SetZones(camera=wanted.camera, zones=zones, masks=masks)
            return Change.model_validate(requests.set_zones(connection, wanted.site, wanted.revision, message))

    @api.get("/models")
    def list_models() -> Page[Model]:
        rows = store.rows(select(tables.models).order_by(tables.models.c.time_us.desc()))
        return Page(items=[Model.model_validate(dict(row)) for row in rows])

    @api.post("/models", status_code=201, max_body_size=models.MAX_BYTES, openapi_extra=_MODEL_BODY)
    async def upload_model(request: Request, name: Name = "model.onnx") -> Model:
        """The body is the ONNX file. Each agent checks it when it is rolled out."""
        with TemporaryFile() as file:
            async for chunk in request.stream():
                file.write(chunk)
            file.seek(0)
            if file.read(1) != b"\x08":  # The tag of its first field. Agents check the rest.
                raise HTTPException(422, "that is not an ONNX file. Choose the model.onnx that a run wrote.")
            return Model.model_validate(await run_in_threadpool(models.add, store, name, file))

    @api.post("/rollouts", status_code=202)
    def roll_out(wanted: Rollout) -> Page[Change]:
        """One agent tries the model first. Any agent that it harms goes back by itself, and that ends the rollout."""
        with store.writing() as connection:
            fresh_us = now_us() - round(stale_s * SECOND_US)
            return _changes(requests.roll_out(connection, wanted.sha256, wanted.sites, wanted.watch_s, fresh_us))

    @api.post("/rollbacks", status_code=202)
    def roll_back(wanted: Rollback) -> Page[Change]:
        """Each agent that runs this model returns to the one before, and none that was waiting for it gets it."""
        with store.writing() as connection:
            return _changes(requests.roll_back(connection, wanted.sha256, wanted.sites))

    @api.get("/changes")
    def list_changes(
        site: Name | None = None, subject: Name | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
    ) -> Page[Change]:
        """Newest first."""
        wanted = {name: value for name, value in (("site", site), ("subject", subject)) if value}
        query = select(tables.commands).filter_by(**wanted).order_by(tables.commands.c.number.desc())
        return _changes(store.rows(query.limit(limit)))

    @api.get("/changes/{change_id}")
    def change(change_id: Part) -> Change:
        return Change.model_validate(dict(reading.one(store, tables.commands, "change", id=change_id)))

    @api.delete("/changes/{change_id}")
    def cancel(change_id: Part) -> Change:
        """If it was already on its way, it may still become `applied`."""
        with store.writing() as connection:
            cancelled = commands.cancel(connection, tables.commands.c.id == change_id, "an operator cancelled it.")
        if (found := change(change_id)).state != "cancelled" and not cancelled:
            raise ConflictError(
                f"the change is already {found.state}." + " Roll back to end the trial." * (found.state == "applying")
            )
        return found

    return api


def _changes(rows: Sequence[Row]) -> Page[Change]:
    return Page(items=[Change.model_validate(dict(row)) for row in rows])
