"""Redis, the aggregator and the agent, each in a process of its own."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from threading import Thread
from typing import Any

import httpx
import redis
from prometheus_client.parser import text_string_to_metric_families

from motewatch_edge.control.client import AgentClient
from motewatch_proto import streams
from motewatch_proto.v1.control_pb2 import CameraStatus
from motewatch_proto.v1.records_pb2 import Record
from tests.rig.processes import MOTEWATCH, Process, eventually, free_port, program


class Redis(Process):
    """It keeps nothing, so it restarts empty."""

    def __init__(self, folder: Path, *options: object) -> None:
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
        self.client = redis.Redis.from_url(self.url)
        super().__init__(command, folder / "redis.log", port)

    def send(self, site: str, records: Iterable[Record | bytes]) -> list[bytes]:
        """As that site's agent would. Returns the entries' ids."""
        pipe = self.client.pipeline(transaction=False)
        for record in records:
            passing = isinstance(record, Record) and record.WhichOneof("body") in ("preview", "report")
            content = record.SerializeToString() if isinstance(record, Record) else record
            pipe.xadd(streams.key(site, "previews" if passing else "records"), {streams.FIELD: content})
        return pipe.execute()

    def entries(self, site: str, stream: streams.Stream) -> list[tuple[bytes, bytes]]:
        found: Any = self.client.xrange(streams.key(site, stream))
        return [(entry_id, fields[streams.FIELD]) for entry_id, fields in found]


class Console:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)

    def items(self, path: str, **query: Any) -> list[dict[str, Any]]:
        """Every page of a list."""
        items, query = [], {"limit": 5000} | query if path in ("events", "notices") else query
        while True:
            page = self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()
            items += page["items"]
            if page["next"] is None:
                return items
            query["cursor"] = page["next"]

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        (value,) = (one.value for family in families for one in family.samples if one[:2] == (name, labels))
        return value

    @contextmanager
    def listening(self, **query: Any) -> Iterator[list[dict[str, str]]]:
        """The fields of each message of the live feed, in a list that grows."""
        messages: list[dict[str, str]] = []

        def read(lines: Iterator[str]) -> None:
            with suppress(httpx.HTTPError, httpx.StreamError):
                while fields := dict(line.split(": ", 1) for line in takewhile(bool, lines)):
                    messages.append(fields)

        with self.http.stream("GET", "/api/v1/feed", params=query) as feed:
            Thread(target=read, args=[feed.raise_for_status().iter_lines()], daemon=True).start()
            eventually(lambda: messages)
            yield messages


class Aggregator(Process, Console):
    def __init__(self, folder: Path, redis_url: str, env: Mapping[str, str] | None = None, **settings: Any) -> None:
        port, self.db = free_port(), folder / "events.db"
        config = folder / f"aggregator-{port}.yaml"
        config.write_text(json.dumps({"db": f"sqlite:///{self.db}"} | settings, default=str))
        Console.__init__(self, port)
        command = [*MOTEWATCH, "aggregator", "--redis", redis_url, "--config", config, "--port", port]
        Process.__init__(self, command, config.with_suffix(".log"), port, env)


class Agent(Process):
    def __init__(
        self, folder: Path, redis_url: str, site: str = "north", env: Mapping[str, str] | None = None, **settings: Any
    ) -> None:
        grpc_port, port = free_port(), free_port()
        self.address, self.metrics_url = f"127.0.0.1:{grpc_port}", f"http://127.0.0.1:{port}/metrics"
        self.state, self.config = folder / f"{site}-state", folder / f"{site}.yaml"
        self.config.write_text(json.dumps({"grpc": self.address, "metrics": port} | settings, default=str))
        command = [
            *MOTEWATCH,
            "agent",
            "--config",
            self.config,
            "--site",
            site,
            "--redis",
            redis_url,
            "--state",
            self.state,
        ]
        super().__init__(command, folder / f"{site}.log", port, env)

    @property
    def client(self) -> AgentClient:
        return AgentClient(self.address)

    def cameras(self) -> dict[str, CameraStatus]:
        return {status.camera.name: status for status in self.client.status().cameras}
