"""The edits that can be made to an agent's desired state, and why one is refused."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from motewatch_edge.agent.state import DesiredState
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.detection.model import MAX_MODEL_BYTES
from motewatch_edge.errors import ControlError, NotFoundError
from motewatch_edge.events.rules import Limits
from motewatch_proto.errors import MotewatchError, describe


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
    changes: dict[str, Any] = {}
    for name in names:
        field, _, limit = name.partition(".")
        if field not in CameraConfig.model_fields or (
            limit and (field != "limits" or limit not in Limits.model_fields)
        ):
            raise ControlError(f"a camera has no field {name!r}.")
        if limit:
            limits = changes.setdefault("limits", dict(old.limits))
            limits[limit] = fields.get("limits", {}).get(limit, Limits.model_fields[limit].default)
        else:
            changes[field] = fields.get(field)
    # The source as the status shows it, with stars for its password, means the one that is there.
    if changes.get("source") == old.shown_source and "***" in old.shown_source:
        del changes["source"]
    new = old.edited(changes | {"name": old.name})
    return state.changed(cameras=tuple(new if camera is old else camera for camera in state.cameras))


def remove_camera(state: DesiredState, name: str) -> DesiredState:
    old = find_camera(state, name)
    return state.changed(cameras=tuple(camera for camera in state.cameras if camera is not old))


def roll_back(state: DesiredState) -> DesiredState:
    if len(state.models) < 2:
        raise ControlError("there is no earlier model to return to.")
    return state.changed(models=state.models[1:])


def check_model_size(size_bytes: int) -> None:
    if size_bytes > MAX_MODEL_BYTES:
        raise ControlError(f"a model may be at most {MAX_MODEL_BYTES >> 20} MiB.")


def why_refused(error: ValidationError | MotewatchError | OSError) -> str:
    if isinstance(error, ValidationError):
        return f"{describe(error)}."
    if isinstance(error, MotewatchError):
        return str(error)
    return f"the change cannot be saved, so was not made: {error.strerror}."
