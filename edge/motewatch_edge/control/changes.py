"""The edits that can be made to an agent's desired state."""

from collections.abc import Collection
from typing import Any

from motewatch_edge.agent.state import DesiredState
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.errors import ControlError, NotFoundError
from motewatch_proto.secrets import origin

_PASSWORDS = ("password", "password_file", "password_env")


def find_camera(state: DesiredState, name: str) -> CameraConfig:
    for camera in state.cameras:
        if camera.name == name:
            return camera
    raise NotFoundError(f"there is no camera named {name!r}.")


def add_camera(state: DesiredState, fields: dict[str, Any]) -> DesiredState:
    return state.changed(cameras=(*state.cameras, CameraConfig.model_validate(fields)))


def update_camera(state: DesiredState, fields: dict[str, Any], names: Collection[str]) -> DesiredState:
    """Replace the fields in `names`. One that is not in `fields` returns to its default."""
    old = find_camera(state, fields.get("name", ""))
    if unknown := set(names) - CameraConfig.model_fields.keys():
        raise ControlError(f"a camera has no field {min(unknown)!r}.")
    # The source as the status shows it, with stars for its password, means the one that is there.
    replaced = set(names) - {"name"} - ({"source"} if fields.get("source") == old.shown_source else set())
    moved = "source" in replaced and origin(fields.get("source", "")) != origin(old.source.get_secret_value())
    if "password" in replaced or moved:  # A password is never sent to a host that it was not given for.
        replaced.update(_PASSWORDS)
    kept = {name: value for name, value in old if name not in replaced}
    new = CameraConfig.model_validate(kept | {name: fields[name] for name in replaced & fields.keys()})
    return state.changed(cameras=tuple(new if camera is old else camera for camera in state.cameras))


def remove_camera(state: DesiredState, name: str) -> DesiredState:
    old = find_camera(state, name)
    return state.changed(cameras=tuple(camera for camera in state.cameras if camera is not old))


def roll_back(state: DesiredState) -> DesiredState:
    if len(state.models) < 2:
        raise ControlError("there is no earlier model to return to.")
    return state.changed(models=state.models[1:])
