"""The half of a camera's work that runs on the inference threads: from stacks to spooled events."""

import logging
import math
import time
import uuid

from motewatch_edge.agent.context import Shared
from motewatch_edge.agent.feed import Analysed
from motewatch_edge.agent.notices import Condition
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.detection.judge import Judge
from motewatch_edge.detection.model import Model
from motewatch_edge.events.builder import EventBuilder
from motewatch_edge.events.storm import SAMPLE_INTERVAL_S
from motewatch_edge.events.watch import WatchClock
from motewatch_edge.stacks.stacker import Stack
from motewatch_proto.errors import MotewatchError
from motewatch_proto.outage import OutageLog
from motewatch_proto.v1.records_pb2 import Record

log = logging.getLogger(__name__)

_BEHIND_S = 0.1  # A stack that has waited a whole frame shows that the box is not keeping up.
_HURRY_S = 1.0  # Were it to end as soon as the wait did, no room would be left for a burst.
_RECOVERY_S = 10.0  # So that a model which fails now and then raises one notice, not one each time.


class Analysis:
    def __init__(
        self, config: CameraConfig, shared: Shared, condition: Condition, id_space: uuid.UUID, live: bool
    ) -> None:
        self.config = config
        """May be replaced at any time by one with other rules."""
        self.analysed = self.failures = self.events = 0
        self.arrived_s: float | None = None
        """When the newest frame behind the last result arrived, by the monotonic clock."""
        self.builder = EventBuilder(config.name, id_space)
        self._live, self._watch = live, WatchClock(config.name, id_space, hourly=live)
        self._shared, self._condition, self._judge = shared, condition, Judge(scan_s=shared.scan_s)
        self._outage = OutageLog(log, config.name)
        self._failed_s = self._behind_s = -math.inf

    def analyse(self, model: Model, stack: Stack, arrived_s: float, ahead_s: float) -> None:
        """The stack was completed by a frame that arrived at `arrived_s`, and is `ahead_s` later than its own."""
        try:
            self._analyse(model, stack, arrived_s, ahead_s)
        except Exception as error:  # noqa: BLE001 - Whatever one frame does, the next and the other cameras go on.
            self.failures += 1
            problem = str(error) if isinstance(error, MotewatchError) else f"analysis failed: {error!r}"
            self._outage.failed(problem)
            self._condition.analysis_is("failing", problem.rstrip("."))
            self._failed_s = time.monotonic()
        else:
            self._outage.recovered()

    def end_tracks(self, hurry: bool) -> None:
        self._spool(self.builder.end_all(cut_short=hurry) + self._watch.flush())

    def _analyse(self, model: Model, stack: Stack, arrived_s: float, ahead_s: float) -> None:
        config, stage = self.config, self._shared.stage_seconds.labels
        began_s = time.monotonic()
        stage("wait").observe(began_s - arrived_s)
        if self._live and began_s - arrived_s > _BEHIND_S:
            self._behind_s = began_s
        result = self._judge(model, stack, hurried=began_s - self._behind_s < _HURRY_S)
        for name in ("detect", "scan") if self._judge.scanned else ("detect",):
            stage(name).observe(time.monotonic() - began_s)
        # Worked back from now, so that a step of the wall clock takes effect at once and distorts no duration.
        wall_s = time.time() - (time.monotonic() - arrived_s) - ahead_s
        with stage("events").time():
            records = self.builder.update(result, stack, wall_s, model, config)
        self._spool(records + self._watch.tick(result.time_s, wall_s))
        self.analysed, self.arrived_s = self.analysed + 1, arrived_s
        self._shared.feed.publish(Analysed(config.name, wall_s, model, result.detections, result.candidates))
        if time.monotonic() - self._failed_s < _RECOVERY_S:
            return
        if self.builder.storm.degraded:
            limit = config.limits.max_events_per_minute
            problem = f"over {limit} objects a minute, so only one in every {SAMPLE_INTERVAL_S:.0f} s is reported"
            self._condition.analysis_is("degraded", problem)
        else:
            self._condition.analysis_is("ok")

    def _spool(self, records: list[Record]) -> None:
        if records:
            with self._shared.stage_seconds.labels("spool").time():
                self._shared.spool.put(records)
            self.events += sum(record.revision == 1 and record.HasField("event") for record in records)
