"""One running camera. Its own thread decodes and stacks; the shared threads do the rest."""

import logging
import math
import time
import uuid
from functools import partial
from pathlib import Path
from threading import Event, Thread

from motewatch_edge.agent.analysis import Analysis
from motewatch_edge.agent.context import Shared
from motewatch_edge.agent.lanes import Lane
from motewatch_edge.agent.notices import Condition
from motewatch_edge.cameras.config import DEFAULT_LIVE_RATE, CameraConfig
from motewatch_edge.cameras.health import PictureHealth
from motewatch_edge.cameras.sources import Arrival, Outage, Source, Throttle
from motewatch_edge.errors import SourceError
from motewatch_edge.events import pictures
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_proto.outage import OutageLog
from motewatch_proto.v1.records_pb2 import Preview, Record

log = logging.getLogger(__name__)

OFFLINE_S = 2.0

_PICTURE_PROBLEMS = {"ok": "", "frozen": "the picture has stopped changing", "covered": "the picture is blank"}


class Camera:
    def __init__(self, config: CameraConfig, source: Source, shared: Shared) -> None:
        self.source, self.reconnects = source, 0
        self.latest: Arrival | None = None
        self.throttle = Throttle(config.rate or (DEFAULT_LIVE_RATE if source.live else None))
        self.lane, self.condition = Lane(shared.threads), Condition(config.name, shared.spool, shared.announced)
        self.analysis = Analysis(
            config, shared, self.condition, _id_space(config, source, shared.spool.id), source.live
        )
        self._shared, self._model, self._stacker = shared, shared.model, Stacker(shared.model.metadata.stack)
        self._health, self._outage = PictureHealth(), OutageLog(log, config.name)
        self._previewed_s, self._down_since_s = -math.inf, math.inf
        self._stop = Event()
        self._thread = Thread(target=self._run, name=f"camera {config.name}", daemon=True)
        self._thread.start()

    @property
    def config(self) -> CameraConfig:
        return self.analysis.config

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Returns at once. The camera then ends its open tracks."""
        self._stop.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(max(timeout_s, 0))

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                for item in self.source.read(self.throttle, self._stop):
                    self._take(item) if isinstance(item, Arrival) else self._lose(item)
            except Exception as error:  # noqa: BLE001 - A live camera is retried whatever the fault, even one of ours.
                problem = (
                    str(error).rstrip(".")
                    if isinstance(error, SourceError)
                    else f"capture failed: {type(error).__name__}"
                )
                if self.source.live:
                    self._lose(Outage(problem))
                    self._stop.wait(2)
                    continue
                self._finish()
                log.error("%s.", problem)
                return self.condition.capture_is("failed", problem)
            break
        self._finish()
        if self.analysis.failures and not self.source.live:
            return self.condition.capture_is("failed", f"analysis failed on {self.analysis.failures} frames")
        return self.condition.capture_is("finished")

    def _take(self, arrival: Arrival) -> None:
        self._shared.stage_seconds.labels("decode").observe(time.monotonic() - arrival.arrived_s)
        if (model := self._shared.model) is not self._model:
            if model.metadata.stack != self._model.metadata.stack:
                self._submit(self._stacker.retune(model.metadata.stack))
            self._model = model
        self.latest, self._down_since_s = arrival, math.inf
        with self._shared.stage_seconds.labels("stack").time():
            stacks = self._stacker.push(arrival.frame)
        self._submit(stacks)
        self._outage.recovered()
        state = self._health.see(arrival.frame) if self.source.live else "ok"
        self.condition.capture_is(state, _PICTURE_PROBLEMS[state])
        if arrival.arrived_s - self._previewed_s >= self._shared.preview_s:
            self._previewed_s = arrival.arrived_s
            preview = Preview(jpeg=pictures.jpeg(arrival.frame.bgr(), pictures.PREVIEW_PX, quality=60))
            self._shared.preview(Record(camera=self.config.name, time_us=time.time_ns() // 1000, preview=preview))

    def _lose(self, outage: Outage) -> None:
        self._finish()
        self.reconnects += 1
        self.latest, self._health = None, PictureHealth()
        self._down_since_s = min(self._down_since_s, time.monotonic())
        self._outage.failed(f"{outage.problem}. Retrying.")
        # A camera that is back at the first try was not offline in any way that matters to an operator.
        offline = time.monotonic() - self._down_since_s >= OFFLINE_S
        self.condition.capture_is("offline" if offline else "connecting", outage.problem)

    def _submit(self, stacks: list[Stack]) -> None:
        for index, stack in enumerate(stacks):
            assert self.latest
            ahead_s = self.latest.frame.time_s - stack.frame.time_s if self.source.live else 0
            job = partial(self.analysis.analyse, self._model, stack, self.latest.arrived_s, ahead_s)
            # A restart gives half a second of stacks at once. That is no sign of overload, so none is skipped.
            self.lane.add(job, wait=not self.source.live, extra=index)

    def _finish(self) -> None:
        """Analyse the last frames, unless there is no time, and end every track."""
        stacks, hurry = self._stacker.flush(), self._stop.is_set()
        self._submit([] if hurry else stacks)
        self.lane.drain(discard=hurry)
        self.analysis.end_tracks(hurry)


def _id_space(config: CameraConfig, source: Source, spool_id: str) -> uuid.UUID:
    """An agent that is started again on the same file gives its events the same ids, so that none is stored twice."""
    try:
        file = Path(config.address()).stat() if not source.live else None
    except OSError:
        file = None
    if file is None:
        return uuid.uuid4()
    return uuid.uuid5(
        uuid.UUID(spool_id), f"{config.name} {config.address()!a} {config.rate} {file.st_size} {file.st_mtime_ns}"
    )
