"""Runs the cameras and the model that the desired state names, and delivers what they find."""

import hashlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event, RLock, Thread

import cv2
from prometheus_client import CollectorRegistry, Histogram

from motewatch_edge.agent.camera import Camera
from motewatch_edge.agent.context import Shared
from motewatch_edge.agent.feed import Feed
from motewatch_edge.agent.lanes import inference_threads
from motewatch_edge.agent.notices import Announced, LossReporter
from motewatch_edge.agent.settings import AgentSettings
from motewatch_edge.agent.state import SHIPPED, DesiredState, LastCommand, Seed, StateFolder
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.live import LiveSource
from motewatch_edge.cameras.sources import FileSource, Source
from motewatch_edge.delivery.link import Link
from motewatch_edge.delivery.spool import Spool
from motewatch_edge.delivery.uplink import Uplink
from motewatch_edge.detection.model import Model
from motewatch_edge.errors import ConflictError, ControlError, LinkError, ModelError
from motewatch_proto.words import several

log = logging.getLogger(__name__)

_CAMERA_STOP_S = 2.0
_LAST_SEND_S = 1.0
_STAGE_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Agent:
    def __init__(
        self, settings: AgentSettings, link: Link, open_source: Callable[[CameraConfig], Source] | None = None
    ):
        cv2.setNumThreads(0)  # Cameras are what runs in parallel.
        self.settings, self.folder = settings, StateFolder(settings.state)
        self.cameras: dict[str, Camera] = {}
        self.started = Event()
        """Set once `cameras` has been filled."""
        self._open_source, self._changing, self._closed = open_source or self._usual_source, RLock(), False
        self.state = (
            self.folder.read().after_restart().seeded(Seed(cameras=settings.all_cameras(), model=self._seed_model()))
        )
        model = self._last_good_model()
        try:
            self.folder.write(self.state)
        except OSError as error:
            log.warning("%s: cannot save the state: %s. Detection goes on.", settings.state, error.strerror)
        spool = Spool(settings.state, settings.spool_bytes)
        self.uplink, self.registry = Uplink(spool, link), CollectorRegistry()
        stages = Histogram(
            "motewatch_stage_seconds",
            "Time for each stage.",
            ["stage"],
            registry=self.registry,
            buckets=_STAGE_BUCKETS_S,
        )
        announced, threads = Announced(settings.state / "health.json"), inference_threads(settings.threads)
        self.shared = Shared(
            model, spool, announced, self.uplink.offer, settings.preview_s, settings.scan_s, threads, Feed(), stages
        )

    @property
    def id(self) -> str:
        """The same for as long as it keeps its state folder."""
        return self.shared.spool.id

    @property
    def only_files(self) -> bool:
        """It was started on files, and has nothing else. No remote change can make this so, and end a live agent."""
        return bool(self.state.seed.cameras) and all(
            camera.kind == "file" for camera in (*self.state.seed.cameras, *self.state.cameras)
        )

    def run(self, stop: Event, until_done: bool = True) -> int:
        """Until `stop` is set or, with only files, every event is confirmed. Returns how many files failed."""
        spool, link_stop = self.shared.spool, Event()
        sender = Thread(target=self.uplink.run, args=[link_stop], name="uplink", daemon=True)
        sender.start()
        losses, model = LossReporter(spool), self.shared.model
        log.info("Site %s: running %s on %s.", self.settings.site, model.id, model.provider)
        if not self.state.cameras:
            log.warning("There are no cameras. Name some as sources or in --config, or use `motewatch fleet add`.")
        try:
            with self._changing:
                self._match_cameras()
            self.started.set()
            while not stop.wait(0.1):
                if not sender.is_alive():
                    raise LinkError("the uplink has stopped. Events are kept in the spool; start the agent again.")
                read = until_done and self.only_files and not any(camera.running for camera in self.cameras.values())
                backlog = spool.backlog()
                done = read and not backlog.records
                if not losses.check(backlog.losses, now=done) and done:
                    break
            losses.check(spool.backlog().losses, now=True)
        finally:
            self._shut_down(sender, link_stop)
        return sum(camera.condition.state[0] == "failed" for camera in self.cameras.values())

    def change(
        self,
        expected_revision: int | None,
        edit: Callable[[DesiredState], DesiredState],
        command: LastCommand | None = None,
    ) -> DesiredState:
        """The one way to change what the agent does. Nothing changes unless the new state runs and is saved."""
        with self._changing:
            if self._closed:
                raise ControlError("the agent is stopping.")
            if expected_revision not in (None, self.state.revision):
                raise ConflictError(
                    f"the state is at revision {self.state.revision}, not {expected_revision}. Read it again."
                )
            state = edit(self.state).model_copy(update={"last_command": command or self.state.last_command})
            model = self.shared.model
            if state.models[0] != self.state.models[0]:
                model = self.load_model(self.folder.model_path(state.models[0]))
            self.folder.write(state)
            self.state, self.shared.model = state, model
            self._match_cameras()
            log.info("Revision %d: %s, model %s.", state.revision, several(len(state.cameras), "camera"), model.id)
            return state

    def install_model(self, expected_revision: int | None, content: bytes, command: LastCommand | None = None) -> None:
        sha256 = hashlib.sha256(content).hexdigest()
        path = self.folder.model_path(sha256)
        assert path

        def edit(old: DesiredState) -> DesiredState:
            self.folder.put(path, content)
            return old.changed(models=old.with_model(sha256))

        try:
            self.change(expected_revision, edit, command)
        except ModelError as error:
            raise ModelError(f"{str(error).removeprefix(f'{path}: ')} {self.shared.model.id} runs on.") from None
        finally:
            if sha256 not in self.state.models:
                path.unlink(missing_ok=True)

    def load_model(self, path: Path | None) -> Model:
        return Model(path, device=self.settings.device)

    def _last_good_model(self) -> Model:
        """A damaged copy must not leave the cameras unwatched, and the agent out of reach."""
        while True:
            try:
                return self.load_model(self.folder.model_path(self.state.models[0]))
            except ModelError as error:
                path = self.folder.model_path(self.state.models[0])
                if path is None or _intact(path):
                    raise
                log.error("%s Returning to the model before it.", error)
                self.state = self.state.changed(models=self.state.models[1:] or (SHIPPED,))

    def _seed_model(self) -> str:
        if self.settings.model is None:
            return SHIPPED
        model = self.load_model(self.settings.model)
        if (kept := self.folder.model_path(model.sha256)) and not _intact(kept):
            self.folder.put(kept, model.path.read_bytes())
        return model.sha256

    def _usual_source(self, config: CameraConfig) -> Source:
        return FileSource(Path(config.address()), self.settings.fps) if config.kind == "file" else LiveSource(config)

    def _match_cameras(self) -> None:
        wanted, old = {config.name: config for config in self.state.cameras}, self.cameras
        kept = {
            name: camera for name, camera in old.items() if name in wanted and camera.config.same_stream(wanted[name])
        }
        _stop_all([camera for name, camera in old.items() if name not in kept])
        for name, config in wanted.items():
            if name in kept:
                kept[name].analysis.config = config
            else:
                kept[name] = Camera(config, self._open_source(config), self.shared)
        self.cameras = {name: kept[name] for name in wanted}

    def _shut_down(self, sender: Thread, link_stop: Event) -> None:
        self._closed = True
        _stop_all(list(self.cameras.values()))
        self.shared.threads.shutdown(wait=False)
        spool, deadline_s = self.shared.spool, time.monotonic() + _LAST_SEND_S
        while self.uplink.up and spool.backlog().records and time.monotonic() < deadline_s:
            time.sleep(0.02)
        link_stop.set()
        spool.arrived.set()
        sender.join(0.2)
        if waiting := spool.backlog().records:
            log.info("%d records wait in the spool, and will be sent after the next start.", waiting)
        spool.close()
        self.folder.close()


def _intact(path: Path) -> bool:
    return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == path.stem


def _stop_all(cameras: list[Camera]) -> None:
    deadline_s = time.monotonic() + _CAMERA_STOP_S
    for camera in cameras:
        camera.stop()
    for camera in cameras:
        camera.join(deadline_s - time.monotonic())
