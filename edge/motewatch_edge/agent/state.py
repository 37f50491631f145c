"""The agent's one desired state, and the folder that keeps it."""

import fcntl
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.errors import SpoolError
from motewatch_proto.errors import describe

FORMAT_VERSION = 1
MAX_CAMERAS = 256
KEPT_MODELS = 3
SHIPPED = ""


def _distinct(cameras: tuple[CameraConfig, ...]) -> tuple[CameraConfig, ...]:
    if twice := [name for name, count in Counter(camera.name for camera in cameras).items() if count > 1]:
        raise ValueError(f"there is already a camera named {twice[0]!r}")
    return cameras


Cameras = Annotated[tuple[CameraConfig, ...], Field(max_length=MAX_CAMERAS), AfterValidator(_distinct)]


class Seed(BaseModel, frozen=True):
    """What the flags and the YAML file asked for."""

    cameras: Cameras = ()
    model: str = SHIPPED


class LastCommand(BaseModel, frozen=True):
    """The latest change from the console, so that a restart neither makes it twice nor passes an unfinished trial."""

    id: str = ""
    on_trial: str = ""
    """The SHA-256 of a model that has yet to prove harmless."""
    undone: str = ""
    """Why, if it was."""


class DesiredState(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    revision: int = 0
    cameras: Cameras = ()
    models: tuple[str, ...] = (SHIPPED,)
    """By SHA-256: the one to run, then those that it replaced."""
    seed: Seed = Seed()
    last_command: LastCommand = LastCommand()

    def changed(self, **changes: object) -> Self:
        return self.model_validate({**dict(self), **changes, "revision": self.revision + 1})

    def with_model(self, sha256: str) -> tuple[str, ...]:
        return self.models if sha256 == self.models[0] else (sha256, *self.models)[:KEPT_MODELS]

    def after_restart(self) -> Self:
        """The model on trial may be why the agent stopped."""
        if not self.last_command.on_trial or self.last_command.on_trial != self.models[0]:
            return self
        undone = "the agent stopped during the trial, so it is back on the model before."
        return self.changed(
            models=self.models[1:] or (SHIPPED,), last_command=LastCommand(id=self.last_command.id, undone=undone)
        )

    def seeded(self, seed: Seed) -> Self:
        """Whatever the seed says differently from last time is applied. Every other change made since is kept."""
        if seed == self.seed:
            return self
        before, now = ({camera.name: camera for camera in side.cameras} for side in (self.seed, seed))
        cameras = {camera.name: camera for camera in self.cameras if camera.name in now or camera.name not in before}
        for name, camera in now.items():
            if name in before and name in cameras:
                edits = {field: value for field, value in camera if value != getattr(before[name], field)}
                if "source" in edits:  # The file's own credentials go wherever the file says.
                    edits |= {field: value for field, value in camera if value and field.startswith(("user", "pass"))}
                cameras[name] = cameras[name].edited(edits)
            elif camera != before.get(name):
                cameras[name] = camera
        models = self.models if seed.model == self.seed.model else self.with_model(seed.model)
        return self.changed(cameras=tuple(cameras.values()), models=models, seed=seed)


class StateFolder:
    """Only its owner can read it, since it holds the cameras' passwords. Only one agent can use it at a time."""

    def __init__(self, path: Path) -> None:
        self.path, self.models, self._file = path, path / "models", path / "state.json"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise SpoolError(f"{path}: another agent is using it. Give each its own --state.") from None

    def close(self) -> None:
        os.close(self._lock)

    def model_path(self, sha256: str) -> Path | None:
        return None if sha256 == SHIPPED else self.models / f"{sha256}.onnx"

    def read(self) -> DesiredState:
        if not self._file.exists():
            return DesiredState()
        try:
            state = DesiredState.model_validate_json(self._file.read_bytes())
        except ValidationError as error:
            remedy = "Restore it, or delete it to start from the configuration again"
            raise SpoolError(f"{self._file}: damaged, or from a newer release ({describe(error)}). {remedy}.") from None
        if state.format_version > FORMAT_VERSION:
            raise SpoolError(
                f"{self._file}: format {state.format_version} is newer than this release. Upgrade motewatch."
            )
        return state

    def write(self, state: DesiredState) -> None:
        self.put(self._file, state.model_dump_json(indent=1, context="reveal").encode())
        for path in self.models.glob("*.onnx"):
            if path.stem not in state.models:
                path.unlink()

    def put(self, path: Path, content: bytes) -> None:
        """Whole or not at all, even if the power fails."""
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".new")
        try:
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        os.fsync(self._lock)
