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
        self._redis = streams.connect(url)
        self._records, self._previews = streams.key(site, "records"), streams.key(site, "previews")
        self._last_read: dict[Any, Any] = {streams.key(site, name).encode(): b"0" for name in ("replies", "commands")}

    def reset(self) -> None:
        # After a restart of Redis, new ids may be lower than the last one read.
        with _translated():
            for key in self._last_read:
                latest: Any = self._redis.xrevrange(key, count=1)
                self._last_read[key] = latest[0][0] if latest else b"0"

    def send(self, records: Sequence[bytes], previews: Sequence[bytes]) -> None:
        pipe = self._redis.pipeline(transaction=False)
        for key, messages, most in ((self._records, records, _MAX_RECORDS), (self._previews, previews, _MAX_PREVIEWS)):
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
