"""The way from a site to its aggregator."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import redis
from google.protobuf.message import DecodeError
from pydantic import SecretStr

from motewatch_edge.errors import LinkError
from motewatch_proto import streams
from motewatch_proto.secrets import redact
from motewatch_proto.v1.records_pb2 import Receipt, Reply

# However often agents restart while no aggregator reads, a site's streams stop growing here.
_MAX_RECORDS = 1024
_MAX_PREVIEWS = 128


class Link(Protocol):
    """Each method raises LinkError when the other end cannot be reached."""

    name: str

    def reset(self) -> None:
        """Forget everything that was sent."""

    def send(self, records: Sequence[bytes], previews: Sequence[bytes]) -> None: ...

    def poll(self, wait_s: float) -> tuple[int, list[Receipt]]:
        """How many records were still on their way, and then every receipt that had come by the end of the wait."""


class RedisLink:
    def __init__(self, url: SecretStr, site: str) -> None:
        self.name = redact(url.get_secret_value())
        self._redis = streams.connect(url)
        self._records, self._previews, self._replies = (
            streams.key(site, "records"),
            streams.key(site, "previews"),
            streams.key(site, "replies"),
        )
        self._last_reply = b"0"

    def reset(self) -> None:
        # After a restart of Redis, new ids may be lower than the last one read.
        with _translated():
            latest: Any = self._redis.xrevrange(self._replies, count=1)
        self._last_reply = latest[0][0] if latest else b"0"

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

    def poll(self, wait_s: float) -> tuple[int, list[Receipt]]:
        pipe = self._redis.pipeline(transaction=False)
        pipe.xlen(self._records)
        pipe.xread({self._replies: self._last_reply}, block=round(1000 * wait_s) or None)
        with _translated():
            waiting, replies = pipe.execute()
        receipts: list[Receipt] = []
        for self._last_reply, fields in replies[0][1] if replies else ():
            try:
                receipts += Reply.FromString(fields.get(streams.FIELD, b"")).receipts
            except DecodeError:
                continue  # Its records will be found missing, and sent again.
        return waiting, receipts


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise LinkError(str(error).rstrip(".")) from None
