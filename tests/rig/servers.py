"""Redis, the aggregator and the agent, each in a process of its own."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from motewatch_edge.control.client import AgentClient
from motewatch_proto.v1.control_pb2 import CameraStatus
from tests.rig.processes import MOTEWATCH, Process, free_port, program


class Redis(Process):
    """It keeps nothing, so it restarts empty."""

    def __init__(self, folder: Path, *options: object) -> None:
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
        super().__init__(command, folder / "redis.log", port)


class Console:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=30)

    def items(self, path: str) -> list[dict[str, Any]]:
        """Every page of a list."""
        items, query = [], {"limit": "5000"}
        while True:
            page = self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()
            items += page["items"]
            if page["next"] is None:
                return items
            query["cursor"] = page["next"]


class Aggregator(Process, Console):
    def __init__(self, folder: Path, redis_url: str, env: Mapping[str, str] | None = None) -> None:
        port, self.db = free_port(), folder / "events.db"
        Console.__init__(self, port)
        command = [*MOTEWATCH, "aggregator", "--redis", redis_url, "--db", f"sqlite:///{self.db}", "--port", port]
        Process.__init__(self, command, folder / "aggregator.log", port, env)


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
