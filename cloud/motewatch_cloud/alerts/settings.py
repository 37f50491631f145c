"""Alert rules and receivers, as they are written in the aggregator's settings."""

import re
import ssl
from base64 import b64decode
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field, SecretStr, field_validator, model_validator

from motewatch_cloud.store.database import Row
from motewatch_proto.secrets import with_credentials

Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,64}$")]
Health = Literal["offline", "frozen", "covered", "degraded", "failing", "losses", "silent", "recovered"]

_HOURS = re.compile(r"(\d{1,2})(?::(\d\d))?\s*[-\N{EN DASH}]\s*(\d{1,2})(?::(\d\d))?")
_SECRET_PREFIX = "whsec_"


def _listed(given: Any) -> Any:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _names(given: Any) -> Any:
    """A camera's name may itself hold a comma, so a lone text is also kept whole."""
    names = [given, *_listed(given)] if isinstance(given, str) else given
    return [name.casefold() if isinstance(name, str) else name for name in names] if isinstance(names, list) else names


Names = Annotated[frozenset[str], BeforeValidator(_names)]


class Receiver(BaseModel, frozen=True, extra="forbid"):
    url: SecretStr
    secret: SecretStr | None = None
    """Signs a webhook, or is the password for a broker."""
    secret_file: Path | None = None
    ca: Path | None = None
    topic: str = Field("motewatch", pattern=r"^[^#+$\x00][^#+\x00]{0,255}$")

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            parts = urlsplit(self.address)
            usable = parts.scheme in ("http", "https", "mqtt", "mqtts") and parts.port != 0
            usable = usable and bool((parts.hostname or "").encode("idna"))
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("url should start with https://, http://, mqtt:// or mqtts://, and name a host")
        try:
            key = self.key()
            if self.ca:
                self.ca.read_bytes()
                ssl.create_default_context(cafile=self.ca)
        except ssl.SSLError:
            raise ValueError(f"{self.ca}: not a certificate in PEM form") from None
        except OSError as error:
            raise ValueError(f"{error.filename}: {error.strerror}") from None
        except ValueError:
            raise ValueError(
                f"the secret should be UTF-8 text, and base64 if it starts with {_SECRET_PREFIX}"
            ) from None
        if self.is_webhook and len(key) < 16:
            raise ValueError("a webhook needs a secret or secret_file, of at least 16 characters, to be signed with")
        return self

    @property
    def address(self) -> str:
        return with_credentials(self.url.get_secret_value().strip())

    @property
    def is_webhook(self) -> bool:
        return self.address.lower().startswith("http")

    def key(self) -> bytes:
        given = self.secret.get_secret_value() if self.secret else ""
        secret = self.secret_file.read_text(encoding="utf-8-sig").strip() if self.secret_file else given
        encoded = self.is_webhook and secret.startswith(_SECRET_PREFIX)
        return b64decode(secret.removeprefix(_SECRET_PREFIX) + "==") if encoded else secret.encode()


class Rule(BaseModel, frozen=True, extra="forbid"):
    on: Annotated[tuple[Literal["event", "health", Health], ...], BeforeValidator(_listed)] = ("event",)
    to: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """By default, every receiver."""
    sites: Names = frozenset()
    cameras: Names = frozenset()
    zones: Names = frozenset()
    min_score: float = Field(0, ge=0, le=1)
    hours: Annotated[tuple[tuple[time, time], ...], Field(max_length=24)] = ()
    timezone: ZoneInfo | None = None
    """By default, the aggregator's."""
    cooldown_s: float = Field(60, ge=0, le=7 * 86_400)

    @field_validator("hours", mode="before")
    @classmethod
    def _spans(cls, given: Any) -> list[tuple[time, time]]:
        spans = []
        for text in given if isinstance(given, list | tuple) else str(given).split(","):
            if not (match := _HOURS.fullmatch(str(text).strip())):
                raise ValueError("expected a span such as 22:00-06:00")
            numbers = [int(part or 0) for part in match.groups()]
            start, end = (time(0) if pair == [24, 0] else time(*pair) for pair in (numbers[:2], numbers[2:]))  # type: ignore[arg-type]
            spans.append((start, end))
        return spans

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if "event" not in self.on and (self.zones or self.min_score or not self.on):
            raise ValueError("zones and min_score are about events, so `on` should include event")
        return self

    def wants_event(self, row: Row) -> bool:
        in_zone = not self.zones or any(zone.casefold() in self.zones for zone in row["zones"])
        return "event" in self.on and row["score"] >= self.min_score and in_zone and self._covers(row)

    def wants_notice(self, row: Row) -> bool:
        return row["kind"] in (get_args(Health) if "health" in self.on else self.on) and self._covers(row)

    def in_force(self, moment: datetime) -> bool:
        """A span that ends no later than it starts runs past midnight."""
        now = moment.astimezone(self.timezone).time()
        inside = (start <= now < end if start < end else not end <= now < start for start, end in self.hours)
        return not self.hours or any(inside)

    def _covers(self, row: Row) -> bool:
        """What befalls a whole site befalls each of its cameras."""
        of_camera = not (self.cameras and row["camera"]) or row["camera"].casefold() in self.cameras
        return of_camera and (not self.sites or row["site"].casefold() in self.sites)


class AlertSettings(BaseModel, frozen=True, extra="forbid"):
    receivers: dict[Name, Receiver] = Field({}, max_length=32)
    alerts: dict[Name, Rule] = Field({}, max_length=256)

    def receivers_of(self, rule: str) -> list[str]:
        return [name for name in self.receivers if name in (self.alerts[rule].to or self.receivers)]

    @model_validator(mode="after")
    def _connected(self) -> Self:
        for name, rule in self.alerts.items():
            if unknown := [receiver for receiver in rule.to if receiver not in self.receivers]:
                raise ValueError(f"the alert {name!r} goes to {unknown[0]!r}, which is not under receivers")
        if bool(self.alerts) != bool(self.receivers):
            raise ValueError("give both alerts and receivers: either alone would send nothing")
        return self
