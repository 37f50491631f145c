"""An aggregator in this process, fed as `up` feeds it. It starts much sooner than one of its own."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, Self

from motewatch_cloud.aggregator import Aggregator
from motewatch_cloud.ingest.intake import Message
from motewatch_cloud.settings import CloudSettings
from motewatch_cloud.store.database import open_store
from motewatch_proto.v1.records_pb2 import Record, Reply
from tests.rig.processes import free_port
from tests.rig.servers import Console


class Cloud(Console):
    def __init__(self, db: str, **settings: Any) -> None:
        checked, self._stop = CloudSettings.model_validate({"port": free_port()} | settings), Event()
        super().__init__(checked.port)
        self.port, self._aggregator = checked.port, Aggregator(checked, db, None, self._stop)
        self.store = open_store(db)
        self._running = ThreadPoolExecutor(1).submit(self._aggregator.run, self._stop)

    def take(self, site: str, *records: Record | bytes, waited_s: float = 0) -> Reply:
        contents = (record if isinstance(record, bytes) else record.SerializeToString() for record in records)
        return self._aggregator.intake.take([Message(site, content, waited_s) for content in contents])[site]

    def ids(self, path: str = "events", **query: Any) -> list[str]:
        return [item["id"] for item in self.items(path, **query)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.store.engine.dispose()
        self._stop.set()
        self._running.result(30)
