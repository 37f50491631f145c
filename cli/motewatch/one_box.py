"""An agent and an aggregator in one process."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from pydantic import SecretStr

from motewatch_cloud.aggregator import Aggregator
from motewatch_cloud.ingest.intake import Intake, Message
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store.database import OUTAGES, cause_of
from motewatch_edge.agent.agent import Agent
from motewatch_edge.agent.serving import serve
from motewatch_edge.agent.settings import AgentSettings
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.sources import Source
from motewatch_edge.delivery.link import Link, RedisLink
from motewatch_edge.errors import LinkError
from motewatch_proto.streams import RedisUrl, SiteName
from motewatch_proto.v1.records_pb2 import Reply


class UpSettings(AgentSettings, CloudSettings, frozen=True):
    site: SiteName = "local"
    redis: RedisUrl | None = None
    state: Path = Path("motewatch-state")
    db: SecretStr | None = None


class DirectLink:
    """Hands records straight to the code that Redis would."""

    name = "the database"

    def __init__(self, intake: Intake, site: str) -> None:
        self._intake, self._site, self._reply = intake, site, Reply()

    def reset(self) -> None:
        self._reply = Reply()

    def send(self, records: Sequence[bytes], previews: Sequence[bytes]) -> None:
        try:
            replies = self._intake.take([Message(self._site, content) for content in (*records, *previews)])
        except OUTAGES as error:
            raise LinkError(cause_of(error)) from None
        self._reply.MergeFrom(replies[self._site])

    def poll(self, wait_s: float) -> tuple[int, Reply]:
        reply, self._reply = self._reply, Reply()
        time.sleep(0 if reply.ByteSize() else wait_s)
        return 0, reply


def run_one_box(settings: UpSettings, stop: Event, open_source: Callable[[CameraConfig], Source] | None = None) -> int:
    """Until `stop` is set: the console stays up after the last file. Returns how many files failed."""
    db = settings.db.get_secret_value() if settings.db else str(settings.state / "motewatch.db")
    settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    aggregator, cloud_stop = Aggregator(settings, db, settings.redis, stop), Event()
    link: Link = (
        RedisLink(settings.redis, settings.site) if settings.redis else DirectLink(aggregator.intake, settings.site)
    )
    agent = Agent(settings, link, open_source)
    with ThreadPoolExecutor(1) as threads:
        cloud = threads.submit(aggregator.run, cloud_stop)
        cloud.add_done_callback(lambda _: stop.set())
        try:
            failures = serve(agent, stop, until_done=False)
        finally:
            cloud_stop.set()  # Only now, so that the tracks which the agent has just ended are stored.
    cloud.result()
    return failures
