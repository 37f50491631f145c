"""The aggregator's settings."""

from typing import Self

from pydantic import BaseModel, Field, SecretStr, model_validator

from motewatch_proto.access import Token, is_loopback
from motewatch_proto.streams import RedisUrl


class WebSettings(BaseModel, frozen=True, extra="forbid"):
    host: str = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65535)
    token: Token | None = None

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not self.token and not is_loopback(self.host):
            raise ValueError(f"to listen on {self.host}, set MOTEWATCH_TOKEN to a secret of at least 16 characters")
        return self


class AggregatorSettings(WebSettings, frozen=True):
    redis: RedisUrl
    db: SecretStr = SecretStr("sqlite:///motewatch.db")
