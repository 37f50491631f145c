"""Who has been heard from, and who has fallen silent. Times here are by our clock: a site's own may be anything."""

import uuid
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from motewatch_cloud.clock import DAY_US, SECOND_US, now_us
from motewatch_cloud.errors import ConflictError, NotFoundError
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, put
from motewatch_cloud.store.writing import Records
from motewatch_proto.v1.records_pb2 import Notice, NoticeKind, Record, Report

_CLOCK_ERROR_US = 10 * SECOND_US
_NAMED_CAMERAS = 3


class Heard(NamedTuple):
    site: str
    record: Record
    time_us: int


class Agent(NamedTuple):
    site: str
    seen_us: int
    called_silent: bool
    report: Report

    @classmethod
    def from_row(cls, row: Row) -> Agent:
        return cls(row["site"], row["seen_us"], row["called_silent"], Report.FromString(row["report"]))

    @property
    def cameras(self) -> set[str]:
        return {status.camera.name for status in self.report.status.cameras}


def agents(connection: Connection, sites: Sequence[str] | None = None) -> list[Agent]:
    """Those heard from last come last."""
    query = select(tables.agents).order_by(tables.agents.c.seen_us)
    rows = connection.execute(query if sites is None else query.where(tables.agents.c.site.in_(sites)))
    return [Agent.from_row(row) for row in rows.mappings()]


def note_sites(connection: Connection, seen_us: Mapping[str, int], reports: Sequence[Heard]) -> dict[str, int]:
    """Returns what takes each site's clock to ours."""
    offsets_us, latest_us = dict.fromkeys(seen_us, 0), dict(seen_us)
    for row in connection.execute(select(tables.sites).where(tables.sites.c.site.in_(list(seen_us)))):
        offsets_us[row.site] = row.clock_offset_us
        latest_us[row.site] = max(seen_us[row.site], min(row.seen_us, now_us()))
    for site, record, time_us in reports:
        # A report's journey only ever adds, so a small rise is taken slowly. A large one is a step of the clock.
        rise_us = time_us - record.time_us - offsets_us[site]
        offsets_us[site] += rise_us // 50 if 0 < rise_us < _CLOCK_ERROR_US else rise_us
    rows = [{"site": site, "seen_us": latest_us[site], "clock_offset_us": offsets_us[site]} for site in seen_us]
    put(connection, tables.sites, rows)
    return offsets_us


def by_our_clock(time_us: int, offset_us: int) -> int:
    """So that a site whose clock is wrong is not buried in the lists. What cannot be from that clock is left alone."""
    plausible = 0 <= time_us + offset_us <= now_us() + _CLOCK_ERROR_US
    return time_us + offset_us if abs(offset_us) > _CLOCK_ERROR_US and plausible else time_us


def note_previews(connection: Connection, previews: Sequence[Heard]) -> None:
    latest = {
        (site, record.camera): {
            "site": site,
            "camera": record.camera,
            "time_us": time_us,
            "content": record.preview.jpeg,
        }
        for site, record, time_us in previews
    }
    put(connection, tables.previews, list(latest.values()))


def note_reports(connection: Connection, reports: Sequence[Heard]) -> tuple[list[Agent], Records]:
    """Returns the agents that have said something new, and a notice for each that is back from silence."""
    if not reports:
        return [], []
    known = {(agent.site, agent.report.agent): agent for agent in agents(connection, [heard.site for heard in reports])}
    heard_from, recoveries = [], []
    for key, (site, record, time_us) in {(heard.site, heard.record.report.agent): heard for heard in reports}.items():
        agent, before = Agent(site, time_us, False, record.report), known.get(key)
        if before and time_us < before.seen_us <= now_us():  # Another aggregator has stored a later one.
            continue
        known[key] = agent
        heard_from.append(agent)
        if before and (removed := before.cameras - agent.cameras):
            _drop_previews(connection, site, removed, list(known.values()))
        if before and before.called_silent:
            recoveries.append(_notice(agent, NoticeKind.NOTICE_KIND_RECOVERED, "is reporting again"))
    rows = [
        {
            "site": site,
            "agent": report.agent,
            "seen_us": seen_us,
            "called_silent": False,
            "report": report.SerializeToString(),
        }
        for site, seen_us, _, report in heard_from
    ]
    put(connection, tables.agents, rows)
    return heard_from, recoveries


def call_the_roll(connection: Connection, silent_s: float, hearing: bool = True) -> Records:
    """Returns a notice for each agent that has newly fallen silent, and forgets those that others have replaced."""
    everyone, notices, since_us = agents(connection), [], now_us() - silent_s * SECOND_US
    for agent in (agent for agent in everyone if agent.seen_us < since_us):
        others = [other for other in everyone if other.site == agent.site and other.seen_us >= since_us]
        replaced = others and agent.cameras <= {name for other in others for name in other.cameras}
        if replaced or (agent.report.batch and agent.seen_us < now_us() - DAY_US):
            _forget(connection, agent, others)
            if agent.called_silent:
                notices.append(_notice(agent, NoticeKind.NOTICE_KIND_RECOVERED, "has been replaced by another"))
        elif not (agent.called_silent or agent.report.batch):
            key = {"site": agent.site, "agent": agent.report.agent}
            connection.execute(update(tables.agents).filter_by(**key).values(called_silent=True))
            why = (
                f"has not reported for {silent_s:g} s" if hearing else "cannot be heard: the aggregator has lost Redis"
            )
            notices.append(_notice(agent, NoticeKind.NOTICE_KIND_SILENT, why))
    return notices


def forget_silent(connection: Connection, site: str, silent_s: float) -> None:
    """Take a site's silent agents off the wall, and the site too if none is left. Its events stay."""
    seen_us, since_us = (
        connection.scalar(select(tables.sites.c.seen_us).filter_by(site=site)),
        now_us() - silent_s * SECOND_US,
    )
    if seen_us is None:
        raise NotFoundError("there is no such site.")
    everyone = agents(connection, [site])
    alive = [agent for agent in everyone if agent.seen_us >= since_us]
    if seen_us >= since_us and len(alive) == len(everyone):
        raise ConflictError("the site is still reporting. Stop its agents first.")
    for agent in everyone:
        if agent.seen_us < since_us:
            _forget(connection, agent, alive)
    for table in () if alive else (tables.sites, tables.previews):
        connection.execute(delete(table).filter_by(site=site))


def _forget(connection: Connection, agent: Agent, others: Sequence[Agent]) -> None:
    connection.execute(delete(tables.agents).filter_by(site=agent.site, agent=agent.report.agent))
    _drop_previews(connection, agent.site, agent.cameras, others)


def _drop_previews(connection: Connection, site: str, cameras: set[str], unless_of: Sequence[Agent]) -> None:
    gone = cameras.difference(*(agent.cameras for agent in unless_of if agent.site == site))
    connection.execute(delete(tables.previews).filter_by(site=site).where(tables.previews.c.camera.in_(gone)))


def _notice(agent: Agent, kind: NoticeKind.ValueType, what: str) -> tuple[str, Record]:
    names = sorted(agent.cameras)
    cameras = ", ".join(names[:_NAMED_CAMERAS]) + f" and {len(names) - _NAMED_CAMERAS} more" * (
        len(names) > _NAMED_CAMERAS
    )
    notice = Notice(kind=kind, message=f"the agent of {cameras or 'no cameras'} {what}", agent=agent.report.agent)
    return agent.site, Record(id=str(uuid.uuid4()), revision=1, time_us=now_us(), notice=notice)
