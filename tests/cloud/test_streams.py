"""Aggregators as processes, fed through Redis, while things die."""

import os
import signal
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from motewatch_cloud.ingest.consumer import GROUP
from motewatch_proto import streams
from motewatch_proto.v1.records_pb2 import Reply
from tests.rig.postgres import Postgres
from tests.rig.processes import eventually
from tests.rig.receivers import Hook
from tests.rig.records import event, report
from tests.rig.servers import Aggregator

KEY = streams.key("north", "records")


def confirmed(redis):
    return {one.id for _, reply in redis.entries("north", "replies") for one in Reply.FromString(reply).receipts}


def ready(aggregator):
    return aggregator.http.get("/readyz").status_code == 200


def test_aggregators_share_the_work_and_take_over_from_one_that_dies(tmp_path, redis, new_db):
    db, names = new_db(), [f"e{number}" for number in range(3000)]
    with Aggregator(tmp_path, redis.url, db=db) as first, Aggregator(tmp_path, redis.url, db=db) as second:
        redis.client.set(streams.key("spoilt", "records"), "not a stream")
        redis.send("spoilt", [report([])])
        redis.client.xadd(KEY, {"not": "ours"})
        eventually(lambda: len(redis.client.xinfo_groups(KEY)) and len(redis.client.xinfo_consumers(KEY, GROUP)) == 2)
        redis.send("north", map(event, names[:2000]))
        eventually(lambda: not redis.client.xlen(KEY))
        assert min(one.metric("motewatch_ingested_records_total") for one in (first, second)) > 0
        redis.send("north", map(event, names[2000:]))
        redis.client.xreadgroup(GROUP, "died before it stored them", {KEY: ">"}, count=10)
        first.kill()
        eventually(lambda: not redis.client.xlen(KEY))
        assert sorted(one["id"] for one in second.items("events")) == sorted(confirmed(redis)) == sorted(names)
        assert (second.metric("motewatch_ingest_pending_records"), len(second.items("rejects"))) == (0, 1)
        redis.kill()
        eventually(lambda: not ready(second))
        assert (second.http.get("/healthz").status_code, second.metric("motewatch_ready")) == (200, 0)
        redis.start()
        redis.send("new-site", [event("after")])
        assert eventually(lambda: second.items("events", site="new-site"))
        assert second.kill(signal.SIGTERM) == 0


def test_nothing_is_confirmed_or_trimmed_while_the_database_is_away_and_nothing_is_lost(tmp_path, redis):
    with Postgres(tmp_path) as postgres, Hook() as hook:
        alerts = {"all": {"on": ["event", "health"], "cooldown_s": 0}}
        settings = {"db": postgres.new_database(), "receivers": {"ops": hook.receiver}, "alerts": alerts, "silent_s": 5}
        postgres.kill()
        with Aggregator(tmp_path, redis.url, **settings) as aggregator:
            eventually(lambda: "Retrying" in aggregator.output)
            postgres.start()
            redis.send("north", [report(["gate"]), event("before")])
            eventually(lambda: aggregator.items("receivers")[0]["last_sent"])
            postgres.kill()
            redis.send("north", [event("during")])
            eventually(lambda: not ready(aggregator) and aggregator.metric("motewatch_ingest_lag_seconds") > 5.5)
            assert (confirmed(redis), redis.client.xlen(KEY)) == ({"before"}, 1)
            assert aggregator.http.get("/api/v1/events").status_code == 503
            back = datetime.now(UTC)
            postgres.start()
            eventually(lambda: ready(aggregator) and confirmed(redis) == {"before", "during"})
            eventually(lambda: len(hook.taken) == 3)
            assert (hook.causes()[:2], hook.taken[2]["notice"]["kind"]) == (["before", "during"], "silent")
            noticed = datetime.fromisoformat(hook.taken[2]["notice"]["time"])
            assert (noticed - back).total_seconds() > 5, "an agent was blamed for our own outage"
            assert ("Traceback" in aggregator.output, "w#rd" in aggregator.output) == (False, False)


def test_a_database_that_hangs_is_noticed_and_does_not_keep_the_aggregator_from_ending(tmp_path, redis, postgres):
    with Aggregator(tmp_path, redis.url, db=postgres.new_database()) as aggregator:
        eventually(lambda: ready(aggregator))
        servers = [
            postgres.popen.pid,
            *map(int, Path(f"/proc/{postgres.popen.pid}/task/{postgres.popen.pid}/children").read_text().split()),
        ]
        try:
            for pid in servers:
                os.kill(pid, signal.SIGSTOP)
            eventually(lambda: "stopped answering" in aggregator.output)
            assert (ready(aggregator), aggregator.metric("motewatch_ready")) == (False, 0)
            assert aggregator.kill(signal.SIGTERM) == 0
        finally:
            for pid in servers:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)


def test_without_redis_the_aggregator_says_that_the_fault_is_its_own(tmp_path, redis):
    with Aggregator(tmp_path, redis.url, silent_s=5) as aggregator:
        redis.send("north", [report(["gate"])])
        eventually(lambda: aggregator.items("cameras"))
        redis.kill()
        (told,) = eventually(lambda: aggregator.items("notices"))
        assert told["message"] == "the agent of gate cannot be heard: the aggregator has lost Redis"
        assert aggregator.http.get("/api/v1/status").json() == {"problem": "the aggregator cannot reach Redis"}
