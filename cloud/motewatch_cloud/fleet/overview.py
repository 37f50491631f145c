"""Sites and cameras as they are now, from their agents' latest reports."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field
from sqlalchemy import select

from motewatch_cloud.clock import SECOND_US, now_us, to_datetime
from motewatch_cloud.fleet import presence
from motewatch_cloud.schemas import API, Time
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Store
from motewatch_proto.v1 import control_pb2

Share = Annotated[float, Field(ge=0, le=1)]

_SHOWING = ("ok", "degraded", "failing", "covered")


class Zone(BaseModel, extra="forbid"):
    name: str = Field("", max_length=64)
    polygon: list[tuple[Share, Share]] = Field(
        min_length=3, max_length=256, description="From 0 to 1, across and down."
    )

    @classmethod
    def of(cls, zone: control_pb2.Zone) -> Zone:
        return cls.model_construct(name=zone.name, polygon=[(point.x, point.y) for point in zone.polygon])

    def message(self) -> control_pb2.Zone:
        return control_pb2.Zone(name=self.name, polygon=[control_pb2.Point(x=x, y=y) for x, y in self.polygon])


class Trail(BaseModel):
    event_id: str
    points: list[tuple[float, float]]


class Camera(BaseModel):
    site: str
    camera: str
    state: str = Field(description="As its agent last said, or `silent` if that was too long ago.")
    problem: str = ""
    live: bool = Field(False, description="The preview shows what the camera sees now.")
    preview_time: Time | None = None
    preview_age_s: float | None = None
    preview_url: str | None = None
    agent: str | None = None
    revision: int | None = Field(None, description="Of its agent's state. A change of zones must give it.")
    zones: list[Zone] = []
    masks: list[Zone] = []
    trails: list[Trail] = Field([], description="Of the events that are open now.")
    frames_analysed: int = 0
    frames_skipped: int = 0


class Agent(BaseModel):
    id: str
    state: Literal["ok", "silent", "finished"]
    last_contact: Time
    revision: int
    model_id: str
    model_sha256: str
    can_roll_back: bool
    provider: str
    cameras: list[str]
    spool_records: int
    spool_bytes: int
    losses: dict[str, int]


class Site(BaseModel):
    site: str
    state: Literal["ok", "silent", "finished"] = Field(description="`silent` if any agent with live cameras is.")
    last_contact: Time
    silence_s: float
    clock_error_s: float = Field(description="How far its clock is ahead of the aggregator's.")
    agents: list[Agent]


class Overview:
    def __init__(self, store: Store, stale_s: float) -> None:
        """Whatever has not been heard from for `stale_s` is not shown as live."""
        self._store, self._stale_us = store, stale_s * SECOND_US

    def sites(self) -> list[Site]:
        agents = defaultdict(list)
        for agent in self._agents():
            status = agent.report.status
            copied = {name: getattr(status, name) for name in Agent.model_fields if hasattr(status, name)}
            own = {"id": agent.report.agent, "state": self._state(agent), "last_contact": agent.seen_us}
            agents[agent.site].append(
                Agent.model_validate(copied | own | {"cameras": sorted(agent.cameras), "losses": dict(status.losses)})
            )
        sites = []
        for row in sorted(self._store.rows(select(tables.sites)), key=lambda row: row["site"]):
            states = {agent.state for agent in agents[row["site"]]} or {
                "ok" if self._fresh(row["seen_us"]) else "silent"
            }
            site = Site(
                site=row["site"],
                state="silent" if "silent" in states else "ok" if "ok" in states else "finished",
                last_contact=row["seen_us"],
                silence_s=max(now_us() - row["seen_us"], 0) / SECOND_US,
                clock_error_s=-row["clock_offset_us"] / SECOND_US,
                agents=sorted(agents[row["site"]], key=lambda agent: agent.id),
            )
            sites.append(site)
        return sites

    def cameras(self, site: str | None = None) -> list[Camera]:
        agents = self._agents(site)
        found = {(agent.site, one.camera): one for agent in agents for one in self._cameras(agent)}
        intervals_us = {agent.report.agent: round(agent.report.preview_s * SECOND_US) for agent in agents}
        previews, reporting = tables.previews.c, {agent.site for agent in agents}
        query = select(previews.site, previews.camera, previews.time_us)
        for row in self._store.rows(query.filter_by(site=site) if site else query):
            key, camera = {"site": row["site"], "camera": row["camera"]}, found.get((row["site"], row["camera"]))
            fresh = self._fresh(row["time_us"], intervals_us[camera.agent] if camera and camera.agent else 0)
            if camera is None and (fresh or row["site"] not in reporting):  # Otherwise it has been removed.
                camera = found[row["site"], row["camera"]] = Camera(**key, state="ok" if fresh else "silent")
            if camera:
                camera.preview_time, camera.preview_url = to_datetime(row["time_us"]), f"{API}/preview?{urlencode(key)}"
                camera.preview_age_s = max(now_us() - row["time_us"], 0) / SECOND_US
                camera.live = fresh and camera.state in _SHOWING
        return [found[key] for key in sorted(found)]

    def _agents(self, site: str | None = None) -> Sequence[presence.Agent]:
        with self._store.engine.connect() as connection:
            return presence.agents(connection, [site] if site else None)

    def _cameras(self, agent: presence.Agent) -> list[Camera]:
        state, report, trails = self._state(agent), agent.report, defaultdict(list)
        for trail in report.trails if state == "ok" else ():
            points = [(round(point.x, 4), round(point.y, 4)) for point in trail.points]
            trails[trail.camera].append(Trail(event_id=trail.event_id, points=points))
        return [
            Camera(
                site=agent.site,
                camera=status.camera.name,
                state=status.state if state == "ok" or status.state == "failed" else state,
                problem="its agent is not reporting" if state == "silent" else status.problem,
                agent=report.agent,
                revision=None if report.batch else report.status.revision,
                zones=[Zone.of(zone) for zone in status.camera.zones],
                masks=[Zone.of(zone) for zone in status.camera.masks],
                trails=trails[status.camera.name],
                frames_analysed=status.frames_analysed,
                frames_skipped=status.frames_skipped,
            )
            for status in report.status.cameras
        ]

    def _state(self, agent: presence.Agent) -> Literal["ok", "silent", "finished"]:
        return "ok" if self._fresh(agent.seen_us) else "finished" if agent.report.batch else "silent"

    def _fresh(self, time_us: int, interval_us: int = 0) -> bool:
        return abs(now_us() - time_us) < self._stale_us + interval_us
