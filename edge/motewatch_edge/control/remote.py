"""Carries out the console's commands, which come over the link that the agent already has."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from threading import Event

from pydantic import ValidationError

from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.state import LastCommand
from motewatch_edge.agent.status import status
from motewatch_edge.cameras.messages import to_fields
from motewatch_edge.control import changes
from motewatch_edge.control.harm import harm, working
from motewatch_edge.errors import ControlError
from motewatch_proto.errors import MotewatchError
from motewatch_proto.v1.control_pb2 import Camera
from motewatch_proto.v1.records_pb2 import Command, Progress, Stage

log = logging.getLogger(__name__)


class Remote:
    """The cloud repeats a command until a report says that it is settled, so a repeat must change nothing."""

    def __init__(self, agent: Agent, progressed: Callable[[Progress], None]) -> None:
        self._agent, self._progressed = agent, progressed
        self._progress, self._received = Progress(), bytearray()

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                command = self._agent.uplink.commands.get(timeout=0.5)
            except Empty:
                continue
            if command.agent != self._agent.id:  # Several agents may share a site.
                continue
            if command.id != self._progress.command_id:
                self._progress, self._received = Progress(command_id=command.id), bytearray()
            if self._progress.stage < Stage.STAGE_APPLYING:
                self._attempt(command, stop)

    def _attempt(self, command: Command, stop: Event) -> None:
        last = self._agent.state.last_command
        try:
            if command.id == last.id and last.undone:
                raise ControlError(last.undone)
            if command.id == last.id or self._carry_out(command, stop):
                self._say(Stage.STAGE_APPLIED)
        except (ValidationError, MotewatchError, OSError) as error:
            self._say(Stage.STAGE_REFUSED, changes.why_refused(error))

    def _carry_out(self, command: Command, stop: Event) -> bool:
        """False while more of it has to come, or if its trial is broken off."""
        expected = command.expected_revision if command.HasField("expected_revision") else None
        match command.WhichOneof("change"):
            case "set_zones":
                wanted = command.set_zones
                fields = to_fields(Camera(name=wanted.camera, zones=wanted.zones, masks=wanted.masks))
                self._agent.change(
                    expected,
                    lambda old: changes.update_camera(old, fields, ("zones", "masks")),
                    LastCommand(id=command.id),
                )
            case "roll_back_model":
                self._agent.change(expected, changes.roll_back, LastCommand(id=command.id))
            case "install_model":
                if command.install_model.sha256 == self._agent.shared.model.sha256:
                    return True
                return self._receive(command) and self._install(command, expected, stop)
            case _:
                raise ControlError("this agent does not know the command. Upgrade it.")
        return True

    def _receive(self, command: Command) -> bool:
        model = command.install_model
        changes.check_model_size(model.size_bytes)
        if model.offset != len(self._received):
            return False
        self._received += model.chunk
        whole = len(self._received) >= model.size_bytes
        self._say(Stage.STAGE_APPLYING if whole else Stage.STAGE_RECEIVING)
        return whole

    def _install(self, command: Command, expected: int | None, stop: Event) -> bool:
        agent, model = self._agent, command.install_model
        content, self._received = bytes(self._received), bytearray()
        if hashlib.sha256(content).hexdigest() != model.sha256:
            raise ControlError("the model was damaged on its way. Roll it out again.")
        before = status(agent)
        agent.install_model(expected, content, LastCommand(id=command.id, on_trial=model.sha256))
        start, end_s = status(agent), time.monotonic() + model.watch_s * bool(working(before))
        found = ""
        while not found and time.monotonic() < end_s:
            if stop.is_set() or self._told_to_roll_back():
                return False
            # A camera that fails is plain at once. Other harm shows only over the whole trial.
            found = harm(before, start, status(agent), only_failures=True)
        found = found or harm(before, start, status(agent))
        if found and agent.shared.model.sha256 == model.sha256:
            undone = f"{found}, so the agent is back on {before.model_id}."
            agent.change(None, changes.roll_back, LastCommand(id=command.id, undone=undone))
            raise ControlError(undone)
        agent.change(None, lambda state: state, LastCommand(id=command.id))
        return True

    def _told_to_roll_back(self) -> bool:
        """Waits a moment. Whatever is read here comes again."""
        with suppress(Empty):
            command = self._agent.uplink.commands.get(timeout=0.25)
            return command.agent == self._agent.id and command.HasField("roll_back_model")
        return False

    def _say(self, stage: Stage.ValueType, problem: str = "") -> None:
        if problem:
            log.warning("Refused a change from the console: %s", problem)
        self._progress = Progress(
            command_id=self._progress.command_id, stage=stage, received_bytes=len(self._received), problem=problem
        )
        self._progressed(self._progress)
