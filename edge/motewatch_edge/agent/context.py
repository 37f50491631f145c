"""What all of an agent's cameras share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from prometheus_client import Histogram

from motewatch_edge.agent.feed import Feed
from motewatch_edge.agent.notices import Announced
from motewatch_edge.delivery.spool import Spool
from motewatch_edge.detection.model import Model
from motewatch_proto.v1.records_pb2 import Record


@dataclass
class Shared:
    model: Model
    """Replaced when another is rolled out. Each camera takes it up at its next frame."""
    spool: Spool
    announced: Announced
    preview: Callable[[Record], None]
    preview_s: float
    scan_s: float
    threads: ThreadPoolExecutor
    feed: Feed
    stage_seconds: Histogram
