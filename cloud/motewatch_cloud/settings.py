"""The aggregator's settings."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ByteSize, Field, SecretStr, model_validator

from motewatch_cloud.alerts.settings import AlertSettings
from motewatch_proto.access import Token, is_loopback
from motewatch_proto.streams import RedisUrl


class WebSettings(BaseModel, frozen=True, extra="forbid"):
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    token: Token | None = None
    """An operator's."""
    read_token: Token | None = None

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not (self.token or self.read_token or is_loopback(self.host)):
            raise ValueError(f"to listen on {self.host}, set MOTEWATCH_TOKEN to a secret of at least 16 characters")
        if self.token and self.token == self.read_token:
            raise ValueError("token and read_token must differ")
        return self


def _check_origin(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s@/?#]+/?", url):
        raise ValueError("expected https://HOST or http://HOST:PORT, with no path")
    return url.rstrip("/")


class CloudSettings(WebSettings, AlertSettings, frozen=True):
    public_url: Annotated[str, AfterValidator(_check_origin)] | None = None
    """Where people open the console: for the links in alerts, and for a proxy that changes the Host header."""
    keep_days: float = Field(365, gt=0, le=36_500)
    keep_bytes: ByteSize = Field(ByteSize(20 * 2**30), ge=2**16)
    silent_s: float = Field(30, ge=5, le=86_400)


class StoreSettings(BaseModel, frozen=True, extra="ignore"):
    """The backup commands pass over the rest of an aggregator's file."""

    db: SecretStr = SecretStr("sqlite:///motewatch.db")


class AggregatorSettings(CloudSettings, StoreSettings, frozen=True, extra="forbid"):
    redis: RedisUrl
