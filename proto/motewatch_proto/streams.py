"""The Redis streams of a site, and how both ends connect to them.

Every key of a site begins `motewatch:<site>:`, so one ACL pattern confines it. Only Redis 7.0's commands are used.
"""

import re
import socket
import sys
from typing import Annotated, Literal

import redis
from pydantic import AfterValidator, SecretStr

from motewatch_proto.secrets import with_credentials

Stream = Literal["records", "previews", "replies", "commands"]

FIELD = b"v1"
"""An entry's one field, named for the version of the message that it holds."""
MAX_RECORD_BYTES = 2**20
MAX_NAME_LENGTH = 128

# However long the timeout, a link that stops carrying bytes is given up within half a minute.
_LIVENESS = (
    {socket.TCP_KEEPIDLE: 10, socket.TCP_KEEPINTVL: 5, socket.TCP_USER_TIMEOUT: 30_000}
    if sys.platform == "linux"
    else {}
)
_SITE = re.compile(r"\w[\w.-]{0,62}")


def key(site: str, stream: Stream | Literal["*"]) -> str:
    return f"motewatch:{site}:{stream}"


def site_of(name: bytes) -> str | None:
    match = re.fullmatch(f"motewatch:({_SITE.pattern}):\\w+", name.decode(errors="replace"))
    return match[1] if match else None


def connect(url: SecretStr, timeout_s: float = 10) -> redis.Redis:
    """A client that never retries: a repeated XADD writes twice, and both ends have their own way to recover."""
    return redis.Redis.from_url(
        with_credentials(url.get_secret_value()),
        protocol=2,
        socket_timeout=timeout_s,
        socket_connect_timeout=3,
        socket_keepalive=True,
        socket_keepalive_options=_LIVENESS,
    )


def _check_site(site: str) -> str:
    if not _SITE.fullmatch(site):
        raise ValueError("use up to 63 letters, digits, dots, dashes and underscores")
    return site


def _check_url(url: SecretStr) -> SecretStr:
    try:
        connect(url).connection_pool.make_connection()
    except ValueError, TypeError, redis.RedisError:
        raise ValueError("expected redis://[user:password@]host[:port], or rediss:// for TLS") from None
    return url


SiteName = Annotated[str, AfterValidator(_check_site)]
RedisUrl = Annotated[SecretStr, AfterValidator(_check_url)]
