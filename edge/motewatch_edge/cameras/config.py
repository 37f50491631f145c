"""One camera's settings."""

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, SerializationInfo, field_serializer, model_validator

from motewatch_edge.errors import SourceError
from motewatch_edge.events.rules import Rules
from motewatch_proto.secrets import credentials_of, origin, redact, resembles_address, with_credentials
from motewatch_proto.streams import MAX_NAME_LENGTH

SCHEMES = ("rtsp", "rtsps", "http", "https")
DEFAULT_LIVE_RATE = 10.0

_NO_PASSWORD = dict.fromkeys(("password", "password_file", "password_env"))


class CameraConfig(Rules, frozen=True):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+$")
    source: SecretStr = Field(min_length=1, max_length=4096)
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    password_env: str | None = None
    rate: float | None = Field(None, ge=2, le=240)
    """Frames analysed each second. By default 10 of a live camera's, and all of a file's."""

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        """A bare source will do, and gives the name."""
        given = {"source": given} if isinstance(given, str) else given
        if isinstance(given, dict) and not given.get("name") and isinstance(given.get("source"), str):
            return given | {"name": _name_of(given["source"])}
        return given

    @model_validator(mode="after")
    def _usable(self) -> Self:
        scheme, is_url, _ = self.source.get_secret_value().partition("://")
        if "\0" in self.source.get_secret_value() or (
            resembles_address(self.source.get_secret_value()) and not (is_url and scheme.lower() in SCHEMES)
        ):
            raise ValueError(f"source should be a file, a /dev/video device, or start with {'://, '.join(SCHEMES)}://")
        if sum(way is not None for way in (self.password, self.password_file, self.password_env)) > 1:
            raise ValueError("give only one of password, password_file and password_env")
        return self

    @field_serializer("source", "password")
    def _revealed(self, secret: SecretStr | None, info: SerializationInfo) -> str | None:
        """Only the agent's own state file asks for this."""
        return None if secret is None else secret.get_secret_value() if info.context == "reveal" else "***"

    @property
    def kind(self) -> Literal["network", "device", "file"]:
        source = self.source.get_secret_value()
        return (
            "network" if re.match(r"\w+://", source) else "device" if re.match(r"/dev/(video|v4l/)", source) else "file"
        )

    @property
    def shown_source(self) -> str:
        return redact(self.source.get_secret_value()) if self.kind == "network" else self.source.get_secret_value()

    def address(self) -> str:
        """With the password, which is looked up anew for each connection so that it can be rotated."""
        source = self.source.get_secret_value()
        if self.kind != "network":
            return source
        scheme, rest = source.split("://", 1)
        url = with_credentials(f"{scheme.lower()}://{rest}", self.username, self.read_password())
        if url.startswith("rtsp") and re.match(r"\w+://[^/@]{128,}@", url):  # FFmpeg would cut them short in silence.
            raise SourceError("the user name and password come to over 127 characters once escaped")
        return url

    def edited(self, changes: dict[str, Any]) -> Self:
        """With these fields replaced; None returns one to its default.

        Credentials follow a camera to another path. They are never sent to a host that they were not given for.
        """
        fields, old, new = dict(self), self.source.get_secret_value(), changes.get("source")
        new = new.get_secret_value() if isinstance(new, SecretStr) else new
        if changes.keys() & _NO_PASSWORD or (new and origin(new) != origin(old)):
            fields |= _NO_PASSWORD
        if new and credentials_of(new):
            fields |= _NO_PASSWORD | {"username": None}
        elif new and origin(new) == origin(old) and (embedded := credentials_of(old)):
            changes = changes | {"source": with_credentials(new, *embedded)}
        return self.model_validate({name: value for name, value in (fields | changes).items() if value is not None})

    def same_stream(self, other: Self) -> bool:
        rules = set(Rules.model_fields)
        return self.model_dump(exclude=rules, context="reveal") == other.model_dump(exclude=rules, context="reveal")

    def read_password(self) -> str | None:
        if self.password_file:
            try:
                return self.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except OSError, UnicodeError:
                raise SourceError(f"cannot read {self.password_file} as UTF-8 text") from None
        if self.password_env:
            if self.password_env not in os.environ:
                raise SourceError(f"the variable {self.password_env} is not set")
            return os.environ[self.password_env]
        return self.password.get_secret_value() if self.password else None


def _name_of(source: str) -> str:
    if "://" in source:
        place = redact(with_credentials(source, "", "")).split("://", 1)[1]
        name = re.sub(r"[^\w.]+", "-", place).strip("-")
    else:
        name = (Path(source).stem or Path(source).resolve().name).encode(errors="replace").decode()
    return name[: MAX_NAME_LENGTH - 8]
