"""A list of agents, and what is shown of them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel
from rich.table import Table
from rich.text import Text

from motewatch.settings import SettingsError
from motewatch_edge.control.client import DEFAULT_PORT, AgentClient
from motewatch_edge.errors import ControlError
from motewatch_proto.access import Token
from motewatch_proto.v1.control_pb2 import GetStatusResponse


class FleetSettings(BaseModel, frozen=True, extra="forbid"):
    agents: tuple[str, ...] = (f"127.0.0.1:{DEFAULT_PORT}",)
    token: Token | None = None
    ca: Path | None = None

    def clients(self) -> list[AgentClient]:
        addresses = dict.fromkeys(filter(None, (one.strip() for listed in self.agents for one in listed.split(","))))
        return [AgentClient(address, self.token, self.ca) for address in addresses]

    def only_client(self) -> AgentClient:
        if len(clients := self.clients()) != 1:
            raise SettingsError("this command is for one agent. Name it with --agent.")
        return clients[0]

    def ask_all[Answer](self, ask: Callable[[AgentClient], Answer]) -> list[tuple[str, Answer | ControlError]]:
        """All at once, so that one dead agent costs one deadline."""

        def attempt(client: AgentClient) -> tuple[str, Answer | ControlError]:
            try:
                return client.address, ask(client)
            except ControlError as error:
                return client.address, error

        with ThreadPoolExecutor(32) as threads:
            return list(threads.map(attempt, self.clients()))


def status_tables(answers: list[tuple[str, GetStatusResponse | ControlError]]) -> Iterator[Table]:
    agents = Table("agent", "site", "rev", "model", "device", "link", "spool", "lost", box=None, pad_edge=False)
    cameras = Table(
        "site", "camera", "state", "analysed", "skipped", "events", "age", "problem", box=None, pad_edge=False
    )
    for address, status in answers:
        if isinstance(status, ControlError):
            agents.add_row(Text(address), Text("no answer", "red"))
            continue
        device, lost = status.provider.removesuffix("ExecutionProvider").lower(), sum(status.losses.values())
        names = _plain(address, status.site, status.revision, status.model_id, device)
        agents.add_row(
            *names, Text("up", "green") if status.link_up else Text("down", "red"), *_plain(status.spool_records, lost)
        )
        for one in status.cameras:
            state = Text(one.state, {"ok": "green", "connecting": "yellow", "finished": ""}.get(one.state, "red"))
            age = f"{one.frame_age_s:.1f} s" if one.HasField("frame_age_s") else "-"
            counts = _plain(one.frames_analysed, one.frames_skipped, one.events, age, one.problem)
            cameras.add_row(*_plain(status.site, one.camera.name), state, *counts)
    yield agents
    if cameras.rows:
        yield cameras


def _plain(*cells: object) -> list[Text]:
    """A camera's name is text, whatever markup it looks like."""
    return [Text(str(cell)) for cell in cells]
