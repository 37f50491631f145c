"""Turns what an operator asks for into commands for the agents concerned."""

import uuid
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from motewatch_cloud.clock import now_us
from motewatch_cloud.errors import ConflictError, NotFoundError
from motewatch_cloud.fleet import presence
from motewatch_cloud.fleet.commands import OPEN, cancel
from motewatch_cloud.fleet.presence import Agent
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row, put, reserve
from motewatch_proto.v1.records_pb2 import Command, InstallModel, RollBackModel, SetZones

_BRIEF_WATCH_S = 5.0

_columns = tables.commands.c


def set_zones(connection: Connection, site: str, revision: int, wanted: SetZones) -> Row:
    owners = [agent for agent in _agents(connection, [site]) if wanted.camera in agent.cameras]
    if not owners:
        raise NotFoundError("no agent at that site has such a camera.")
    agent = owners[-1]
    if revision != agent.report.status.revision:
        raise ConflictError(f"the agent is at revision {agent.report.status.revision}, not {revision}. Read it again.")
    earlier = _of(agent) & (_columns.kind == "set_zones") & (_columns.subject == wanted.camera)
    if connection.scalar(select(_columns.id).where(earlier, _columns.state.in_(OPEN))):
        raise ConflictError("another change to this camera has not reached it yet. Wait for that one, or cancel it.")
    return _add(connection, agent, wanted.camera, Command(set_zones=wanted), expected_revision=revision)


def roll_out(
    connection: Connection, sha256: str, sites: Sequence[str] | None, watch_s: float, fresh_us: int
) -> list[Row]:
    """One agent with a working camera tries the model for `watch_s`. Only then do the others get it."""
    if (model := connection.execute(select(tables.models).filter_by(sha256=sha256)).first()) is None:
        raise NotFoundError("there is no such model. Upload it first.")

    def fitness(agent: Agent) -> tuple[bool, bool]:
        return agent.seen_us >= fresh_us, any(camera.state == "ok" for camera in agent.report.status.cameras)

    chosen = _agents(connection, sites)
    for agent in chosen:
        cancel(connection, _of(agent) & (_columns.kind != "set_zones"), "a later rollout replaced it.")
    lacking = [agent for agent in chosen if agent.report.status.model_sha256 != sha256]
    if not lacking:
        raise ConflictError("every agent that was chosen already runs this model.")
    rows: list[Row] = []
    rollout = str(uuid.uuid4())
    for agent in sorted(lacking, key=fitness, reverse=True):
        install = InstallModel(
            sha256=sha256, size_bytes=model.size_bytes, watch_s=min(watch_s, _BRIEF_WATCH_S) if rows else watch_s
        )
        after = rows[0]["id"] if rows else None
        rows.append(_add(connection, agent, sha256, Command(install_model=install), rollout=rollout, after=after))
    return rows


def roll_back(connection: Connection, sha256: str, sites: Sequence[str] | None) -> list[Row]:
    """Only agents that run this model go back, and those that were still to get it do not get it."""
    rows, stopped = [], 0
    for agent in _agents(connection, sites):
        same = _of(agent) & (_columns.subject == sha256)
        stopped += cancel(connection, same & (_columns.kind == "install_model"), "the model was rolled back.", OPEN)
        status = agent.report.status
        if status.model_sha256 == sha256 and status.can_roll_back:
            cancel(connection, same, "a later request replaced it.", ["waiting"])
            command = Command(roll_back_model=RollBackModel())
            rows.append(_add(connection, agent, sha256, command, expected_revision=status.revision))
    if not (rows or stopped):
        raise ConflictError("no agent that was chosen runs this model and has an earlier one.")
    return rows


def _agents(connection: Connection, sites: Sequence[str] | None) -> list[Agent]:
    found = [agent for agent in presence.agents(connection, sites) if not agent.report.batch]
    if missing := sorted(set(sites or ()) - {agent.site for agent in found}):
        raise NotFoundError(f"no agent with live cameras has reported from {missing[0]}.")
    return found


def _of(agent: Agent) -> ColumnElement[bool]:
    return (_columns.site == agent.site) & (_columns.agent == agent.report.agent)


def _add(connection: Connection, agent: Agent, subject: str, command: Command, **more: object) -> Row:
    row = {
        **dict.fromkeys(("after", "expected_revision", "sent_revision")),
        "id": str(uuid.uuid4()),
        "number": reserve(connection, 1)[0],
        "time_us": now_us(),
        "site": agent.site,
        "agent": agent.report.agent,
        "kind": command.WhichOneof("change"),
        "subject": subject,
        "message": command.SerializeToString(),
        "rollout": "",
        "state": "waiting",
        "received": 0,
        "problem": "",
        **more,
    }
    put(connection, tables.commands, [row])
    return row
