"""The way from a site to its aggregator."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import redis
from google.protobuf.message import DecodeError
from pydantic import SecretStr

from motewatch_edge.errors import LinkError
from motewatch_proto import streams
from motewatch_proto.secrets import redact
from motewatch_proto.v1.records_pb2 import Reply

# However often agents restart while no aggregator reads, a site's streams stop growing here.
_MAX_RECORDS = 1024
_MAX_PREVIEWS = 320  # One from each of the most cameras that an agent can have, and its report.
_SLOWEST_BYTES_PER_S = 3000


class Link(Protocol):
    """Each method raises LinkError when the other end cannot be reached."""

    name: str

    def reset(self) -> None:
        """Forget everything that was sent."""

    def send(self, records: Sequence[bytes], previews: Sequence[bytes]) -> None: ...

    def poll(self, wait_s: float) -> tuple[int, Reply]:
        """How many records were still on their way, and then all that had come back by the end of the wait."""


class RedisLink:
    def __init__(self, url: SecretStr, site: str) -> None:
        self.name = redact(url.get_secret_value())
        # A timeout covers a whole write, so a large one needs a long one. A short one finds a hung server sooner.
        self._clients = {timeout_s: streams.connect(url, timeout_s) for timeout_s in (10, 60, 400)}
        self._redis = self._clients[10]
        self._records, self._previews = streams.key(site, "records"), streams.key(site, "previews")
        self._last_read: dict[Any, Any] = {streams.key(site, name).encode(): b"0" for name in ("replies", "commands")}

    def reset(self) -> None:
        # After a restart of Redis, new ids may be lower than the last one read.
        with _translated():
            for key in self._last_read:
                latest: Any = self._redis.xrevrange(key, count=1)
                self._last_read[key] = latest[0][0] if latest else b"0"
        for client in self._clients.values():
            if client is not self._redis:  # Or each would fail once more, for the same outage.
                client.connection_pool.disconnect()

    def send(self, records: Sequence[bytes], previews: Sequence[bytes]) -> None:
        needed_s = sum(map(len, (*records, *previews))) / _SLOWEST_BYTES_PER_S
        timeout_s = min((timeout_s for timeout_s in self._clients if timeout_s > needed_s), default=max(self._clients))
        pipe = self._clients[timeout_s].pipeline(transaction=False)
        # A report goes first, since the aggregator sets this site's clock by it.
        for key, messages, most in ((self._previews, previews, _MAX_PREVIEWS), (self._records, records, _MAX_RECORDS)):
            for message in messages:
                pipe.xadd(key, {streams.FIELD: message}, maxlen=most, approximate=False)
        with _translated():
            # Collected rather than raised, because the client's own error would quote the whole message.
            for answer in pipe.execute(raise_on_error=False):
                if isinstance(answer, Exception):
                    raise answer

    def poll(self, wait_s: float) -> tuple[int, Reply]:
        pipe = self._redis.pipeline(transaction=False)
        pipe.xlen(self._records)
        pipe.xread(self._last_read, block=round(1000 * wait_s) or None)
        with _translated():
            waiting, answers = pipe.execute()
        reply = Reply()
        for key, entries in answers or ():
            for self._last_read[key], fields in entries:
                with suppress(DecodeError):  # Its records will be found missing and sent again, or its command will be.
                    reply.MergeFrom(Reply.FromString(fields.get(streams.FIELD, b"")))
        return waiting, reply


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise LinkError(str(error).rstrip(".")) from None
