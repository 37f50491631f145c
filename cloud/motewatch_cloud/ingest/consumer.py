"""Reads every site's streams as one member of a consumer group."""

import logging
import math
import time
import uuid
from threading import Event
from typing import Any, NamedTuple

import redis
from pydantic import SecretStr
from redis.client import Pipeline

from motewatch_cloud.ingest.intake import Intake, Message
from motewatch_cloud.store.database import OUTAGES, STALL_S, cause_of
from motewatch_proto import streams
from motewatch_proto.outage import OutageLog
from motewatch_proto.secrets import redact
from motewatch_proto.v1.records_pb2 import Reply

log = logging.getLogger(__name__)

GROUP = "aggregators"

_BATCH = 256
_BLOCK_MS = 200
_READ: tuple[streams.Stream, ...] = ("previews", "records")
_SURVEY_S = 0.5
_ABANDONED_MS = 5000
_FORGOTTEN_MS = 3_600_000
_KEPT_REPLIES = 1000
_KEPT_COMMANDS = 8  # Each may hold a part of a model, and one that is lost is sent again.

Entries = list[tuple[bytes, list[tuple[bytes, dict[bytes, bytes] | None]]]]
"""For each stream, its entries' ids and fields."""


class Backlog(NamedTuple):
    unread: int
    pending: int
    oldest_s: float


class Consumer:
    def __init__(self, url: SecretStr, intake: Intake) -> None:
        self.deaf = False
        """It is Redis that has failed."""
        self._stepped_s = -math.inf
        self._redis, self._intake = streams.connect(url), intake
        self._name = uuid.uuid4().hex
        self._sites: dict[bytes, str] = {}
        self._surveyed_s = -math.inf
        self._outage = OutageLog(log, f"ingest from {redact(url.get_secret_value())}")

    @property
    def healthy(self) -> bool:
        """By the time of the last success, since what hangs raises nothing."""
        return time.monotonic() - self._stepped_s < STALL_S

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                self._step(stop)
            except (redis.RedisError, *OUTAGES) as error:
                # Whatever was read stays pending, and is claimed again.
                self._stepped_s = self._surveyed_s = -math.inf
                self.deaf = isinstance(error, redis.RedisError)
                if self.deaf:
                    self._sites = {}  # A restarted Redis has lost the groups.
                self._outage.failed(f"{'the database failed: ' * (not self.deaf)}{cause_of(error)}. Retrying.")
                stop.wait(0.5)
            else:
                self._outage.recovered()
                self._stepped_s, self.deaf = time.monotonic(), False

    def backlog(self) -> Backlog:
        """Of the records of every site. For any thread; raises RedisError."""
        pipe = self._redis.pipeline(transaction=False)
        for name in (name for name in self._sites if name.endswith(b":records")):
            pipe.xlen(name)
            pipe.xpending(name, GROUP)
            pipe.xrange(name, count=1)
        *answers, now = _timed(pipe)
        pending = sum(summary["pending"] for summary in answers[1::3])
        oldest_s = max((_age_s(first[0][0], now) for first in answers[2::3] if first), default=0)
        return Backlog(max(sum(answers[::3]) - pending, 0), pending, oldest_s)

    def _step(self, stop: Event) -> None:
        # Until there is a site, there is nothing to do but look for one.
        if not self._sites or time.monotonic() - self._surveyed_s > _SURVEY_S:
            self._find_sites()
            self._claim_abandoned()
            self._surveyed_s = time.monotonic()
        if self._sites:
            pipe = self._redis.pipeline(transaction=False)
            pipe.xreadgroup(GROUP, self._name, dict.fromkeys(self._sites, ">"), _BATCH, _BLOCK_MS)
            self._store(*_timed(pipe))
        else:
            stop.wait(_BLOCK_MS / 1000)

    def _find_sites(self) -> None:
        """A site's first report comes before its first event, which then finds its stream already being read."""
        names = self._redis.scan_iter(streams.key("*", "*"), count=1000, _type="stream")
        found = {site for name in names if (site := streams.site_of(name))}
        sites = {streams.key(site, stream).encode(): site for site in found for stream in _READ}
        for name in sites.keys() - self._sites.keys():
            try:
                self._redis.xgroup_create(name, GROUP, id="0", mkstream=True)
            except redis.ResponseError as error:
                if "WRONGTYPE" in str(error):  # One site's spoilt key must not hold up the others.
                    del sites[name]
                elif "BUSYGROUP" in str(error):
                    self._forget_the_dead(name)
                else:
                    raise
        self._sites = sites

    def _forget_the_dead(self, name: bytes) -> None:
        """Each start adds a member to the group, and Redis never removes one."""
        members: Any = self._redis.xinfo_consumers(name, GROUP)
        for member in members:
            if not member["pending"] and member["idle"] > _FORGOTTEN_MS:
                self._redis.xgroup_delconsumer(name, GROUP, member["name"])

    def _claim_abandoned(self) -> None:
        """Take over what another aggregator read and never confirmed. More than a batch waits for the next survey."""
        pipe = self._redis.pipeline(transaction=False)
        for name in self._sites:
            pipe.xautoclaim(name, GROUP, self._name, _ABANDONED_MS, count=_BATCH)
        *answers, now = _timed(pipe)
        self._store([(name, answer[1]) for name, answer in zip(self._sites, answers, strict=True) if answer[1]], now)

    def _store(self, batch: Entries, now: tuple[int, int]) -> None:
        if not batch:
            return
        replies = self._intake.take(
            [
                Message(self._sites[name], (fields or {}).get(streams.FIELD, b""), _age_s(entry_id, now))
                for name, entries in batch
                for entry_id, fields in entries
            ]
        )
        # Receipts go in before entries go out: a site takes an entry that is gone without a receipt as lost.
        pipe = self._redis.pipeline(transaction=False)
        for site, reply in replies.items():
            if reply.receipts:
                receipts = Reply(receipts=reply.receipts).SerializeToString()
                pipe.xadd(streams.key(site, "replies"), {streams.FIELD: receipts}, maxlen=_KEPT_REPLIES)
            if reply.commands:
                commands = Reply(commands=reply.commands).SerializeToString()
                key = streams.key(site, "commands")
                pipe.xadd(key, {streams.FIELD: commands}, maxlen=_KEPT_COMMANDS, approximate=False)
        for name, entries in batch:
            ids = [entry_id for entry_id, _ in entries]
            pipe.xdel(name, *ids)
            pipe.xack(name, GROUP, *ids)
        # One site's spoilt reply key must not hold up the others.
        pipe.execute(raise_on_error=False)


def _timed(pipe: Pipeline) -> list[Any]:
    """Its answers, and then Redis's time."""
    pipe.time()
    return pipe.execute()


def _age_s(entry_id: bytes, now: tuple[int, int]) -> float:
    """By Redis's own clock, which made the id."""
    return max(now[0] + now[1] / 1e6 - int(entry_id.partition(b"-")[0]) / 1e3, 0)
