"""Reads every site's streams as one member of a consumer group."""

import logging
import math
import time
import uuid
from threading import Event
from typing import Any, cast

import redis
from pydantic import SecretStr
from sqlalchemy.exc import DBAPIError

from motewatch_cloud.ingest import Ingest
from motewatch_proto import streams
from motewatch_proto.outage import OutageLog
from motewatch_proto.secrets import redact
from motewatch_proto.v1.records_pb2 import Reply

log = logging.getLogger(__name__)

GROUP = "aggregators"

_BATCH = 256
_BLOCK_MS = 200
_READ: tuple[streams.Stream, ...] = ("records", "previews")
_SURVEY_S = 0.5
_ABANDONED_MS = 5000
_KEPT_REPLIES = 1000

Entries = list[tuple[bytes, list[tuple[bytes, dict[bytes, bytes] | None]]]]
"""For each stream, its entries' ids and fields."""


class Consumer:
    def __init__(self, url: SecretStr, ingest: Ingest) -> None:
        self.healthy = False
        self._redis, self._ingest = streams.connect(url), ingest
        self._name = uuid.uuid4().hex
        self._sites: dict[bytes, str] = {}
        self._surveyed_s = -math.inf
        self._outage = OutageLog(log, f"ingest from {redact(url.get_secret_value())}")

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                self._step(stop)
            except (redis.RedisError, DBAPIError) as error:
                # Whatever was read stays pending, and is claimed again. A restarted Redis has lost the groups.
                cause = f"the database failed: {error.orig}" if isinstance(error, DBAPIError) else str(error)
                self._outage.failed(f"{cause.rstrip('.')}. Retrying.")
                self.healthy, self._sites, self._surveyed_s = False, {}, -math.inf
                stop.wait(0.5)
            else:
                self._outage.recovered()
                self.healthy = True

    def _step(self, stop: Event) -> None:
        # Until there is a site, there is nothing to do but look for one.
        if not self._sites or time.monotonic() - self._surveyed_s > _SURVEY_S:
            self._find_sites()
            self._claim_abandoned()
            self._surveyed_s = time.monotonic()
        if self._sites:
            fresh = self._redis.xreadgroup(GROUP, self._name, dict.fromkeys(self._sites, ">"), _BATCH, _BLOCK_MS)
            self._store(cast(Entries, fresh))
        else:
            stop.wait(_BLOCK_MS / 1000)

    def _find_sites(self) -> None:
        """A site's first preview comes before its first event, which then finds its stream already being read."""
        names = self._redis.scan_iter(streams.key("*", "*"), count=1000, _type="stream")
        found = {site for name in names if (site := streams.site_of(name))}
        sites = {streams.key(site, stream).encode(): site for site in found for stream in _READ}
        for name in sites.keys() - self._sites.keys():
            try:
                self._redis.xgroup_create(name, GROUP, id="0", mkstream=True)
            except redis.ResponseError as error:
                if "WRONGTYPE" in str(error):  # One site's spoilt key must not hold up the others.
                    del sites[name]
                elif "BUSYGROUP" not in str(error):
                    raise
        self._sites = sites

    def _claim_abandoned(self) -> None:
        """Take over what another aggregator read and never confirmed. More than a batch waits for the next survey."""
        pipe = self._redis.pipeline(transaction=False)
        for name in self._sites:
            pipe.xautoclaim(name, GROUP, self._name, _ABANDONED_MS, count=_BATCH)
        answers: list[Any] = pipe.execute()
        self._store([(name, answer[1]) for name, answer in zip(self._sites, answers, strict=True) if answer[1]])

    def _store(self, batch: Entries) -> None:
        if not batch:
            return
        receipts = self._ingest.take(
            [
                (self._sites[name], (fields or {}).get(streams.FIELD, b""))
                for name, entries in batch
                for _, fields in entries
            ]
        )
        # Receipts go in before entries go out: a site takes an entry that is gone without a receipt as lost.
        pipe = self._redis.pipeline(transaction=False)
        for site, own in receipts.items():
            reply = Reply(receipts=own).SerializeToString()
            pipe.xadd(streams.key(site, "replies"), {streams.FIELD: reply}, maxlen=_KEPT_REPLIES)
        for name, entries in batch:
            ids = [entry_id for entry_id, _ in entries]
            pipe.xdel(name, *ids)
            pipe.xack(name, GROUP, *ids)
        # One site's spoilt reply key must not hold up the others.
        pipe.execute(raise_on_error=False)
