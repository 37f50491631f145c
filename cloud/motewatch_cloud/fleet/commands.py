"""Gets each operator's change to its agent, by answering the agent's reports with it until one says it is settled.

Nothing is pushed and nothing is timed, so a dead link, an empty Redis or a restart at either end only delays a change.
"""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, select, update

from motewatch_cloud.fleet import models
from motewatch_cloud.fleet.presence import Agent
from motewatch_cloud.store import tables
from motewatch_cloud.store.database import Row
from motewatch_proto.v1.records_pb2 import Command, Stage

OPEN = ("waiting", "sent", "applying")

_columns = tables.commands.c


def answer(connection: Connection, agents: Sequence[Agent]) -> Iterator[tuple[str, Command]]:
    """The next command for each of these agents that has one, with its site."""
    if not agents:
        return
    # One that was cancelled on its way may have been carried out all the same.
    unsettled = _columns.state.in_(OPEN) | ((_columns.state == "cancelled") & _columns.sent_revision.is_not(None))
    concerned = set(map(tuple, connection.execute(select(_columns.site, _columns.agent).where(unsettled))))
    for agent in agents:
        if (agent.site, agent.report.agent) in concerned:
            own = (_columns.site == agent.site) & (_columns.agent == agent.report.agent)
            reported = select(tables.commands).where(own, unsettled, _columns.id == agent.report.progress.command_id)
            if row := connection.execute(reported).mappings().first():
                _note_progress(connection, row, agent, own)
            if command := _next(connection, agent, own):
                yield agent.site, command


def cancel(connection: Connection, which: ColumnElement[bool], problem: str, states: Sequence[str] = OPEN[:2]) -> int:
    """Also cancels whatever was waiting for their outcome."""
    return len(_settle(connection, which & _columns.state.in_(states), "cancelled", problem))


def cancel_orphans(connection: Connection) -> None:
    agent = select(tables.agents).filter_by(site=_columns.site, agent=_columns.agent)
    cancel(connection, ~agent.exists(), "the agent has been forgotten.", OPEN)


def _settle(connection: Connection, which: ColumnElement[bool], state: str, problem: str = "") -> Sequence[str]:
    statement = update(tables.commands).where(which).values(state=state, problem=problem).returning(_columns.id)
    ids = connection.scalars(statement).all()
    if ids and state != "applied":
        cancel(connection, _columns.after.in_(ids), "the agent that was to try the model first did not keep it.")
    return ids


def _note_progress(connection: Connection, row: Row, agent: Agent, own: ColumnElement[bool]) -> None:
    progress, revision, this = agent.report.progress, agent.report.status.revision, _columns.id == row["id"]
    if progress.stage == Stage.STAGE_APPLIED:
        _settle(connection, this, "applied")
        # The changes queued behind it were made against the same state, and it alone has moved that on.
        if revision - 1 == row["sent_revision"]:
            behind = own & _columns.state.in_(OPEN) & (_columns.subject != row["subject"])
            rebase = update(tables.commands).where(behind, _columns.expected_revision == revision - 1)
            connection.execute(rebase.values(expected_revision=revision))
    elif progress.stage == Stage.STAGE_REFUSED:
        _settle(connection, this, "refused", progress.problem[:1000])
        if row["rollout"]:
            cancel(connection, _columns.rollout == row["rollout"], f"the rollout stopped at {agent.site}.")
    elif progress.stage == Stage.STAGE_APPLYING and row["state"] in OPEN:
        connection.execute(update(tables.commands).where(this).values(state="applying", received=1))


def _next(connection: Connection, agent: Agent, own: ColumnElement[bool]) -> Command | None:
    first = tables.commands.alias()
    blocked = select(first).where(first.c.id == _columns.after, first.c.state != "applied").exists()
    query = select(tables.commands).where(own, _columns.state.in_(OPEN), ~blocked)
    # One that has been sent is seen through before another begins.
    row = connection.execute(query.order_by(_columns.state == "waiting", _columns.number)).mappings().first()
    progress = agent.report.progress
    if row is None or (progress.command_id == row["id"] and progress.stage == Stage.STAGE_APPLYING):
        return None
    command, changes = Command.FromString(row["message"]), dict[str, object](state="sent")
    command.id, command.agent = row["id"], row["agent"]
    if row["expected_revision"] is not None:
        command.expected_revision = row["expected_revision"]
    if row["state"] == "waiting":
        changes["sent_revision"] = agent.report.status.revision
    if command.HasField("install_model"):
        model = command.install_model
        model.offset = min(progress.received_bytes, model.size_bytes) if progress.command_id == row["id"] else 0
        model.chunk, changes["received"] = (
            models.part(connection, model.sha256, model.offset),
            model.offset / model.size_bytes,
        )
    connection.execute(update(tables.commands).filter_by(id=row["id"]).values(changes))
    return command
