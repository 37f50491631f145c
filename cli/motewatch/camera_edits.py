"""From the flags and file of `fleet add` and `fleet change` to the message that the agent takes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from motewatch.settings import SettingsError, read_yaml
from motewatch_edge.cameras.config import CameraConfig
from motewatch_edge.cameras.messages import to_message
from motewatch_proto.errors import describe
from motewatch_proto.v1.control_pb2 import Camera


def read_edit(flags: Mapping[str, Any], whole: bool) -> tuple[Camera, list[str]]:
    """The camera, and the names of the fields that were given. A password is read here, not on the agent."""
    given = read_yaml(Path(flags["file"])) if flags["file"] else {}
    given |= {
        name: flags[name] for name in ("name", "source", "rate", "username", "password_file") if flags[name] is not None
    }
    if (
        "username" in given
        and not any(name.startswith("password") for name in given)
        and "MOTEWATCH_PASSWORD" in os.environ
    ):
        given["password_env"] = "MOTEWATCH_PASSWORD"
    try:
        config = CameraConfig.model_validate(given if whole else {"source": "unchanged"} | given)
    except ValidationError as error:
        raise SettingsError(f"{flags['file'] or flags['name']}: {describe(error)}.") from None
    fields = sorted({"password" if name.startswith("password") else name for name in given} - {"name"})
    if config.limits.model_fields_set:  # Only `limits: {}` replaces them all.
        fields = [
            *(name for name in fields if name != "limits"),
            *(f"limits.{name}" for name in config.limits.model_fields_set),
        ]
    if not fields:
        raise SettingsError("nothing to change. Give a flag, or --file.")
    return to_message(config, reveal=True), fields
