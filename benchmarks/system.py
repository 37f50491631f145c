"""The servers that the agent's benchmarks share, in a scratch folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.rig.cameras import RtspServer
from tests.rig.servers import Aggregator, Redis


class System(NamedTuple):
    folder: Path
    redis: Redis
    aggregator: Aggregator
    rtsp: RtspServer


@contextmanager
def system() -> Iterator[System]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        with Redis(folder) as redis, Aggregator(folder, redis.url) as aggregator, RtspServer(folder) as rtsp:
            yield System(folder, redis, aggregator, rtsp)


def cameras(count: int, url: str) -> list[dict[str, object]]:
    return [{"name": f"camera {n}", "source": url, "limits": {"max_events_per_minute": 600}} for n in range(count)]
