"""The promise of delivery, on real processes, under every fault that it names."""

import json
import os
import random
import resource
import signal
import sys
import time

import pytest
import redis as redis_client

from motewatch_edge.delivery.uplink import WINDOW_RECORDS
from tests.end_to_end.busy_agent import PICTURE_BYTES
from tests.rig.links import CuttableLink
from tests.rig.processes import ROOT, Process, eventually, free_port
from tests.rig.records import event
from tests.rig.servers import Agent


class Site:
    def __init__(self, folder, redis, aggregator, link, rng, spool_bytes=2**27):
        self.redis, self.aggregator, self.link, self.rng = redis, aggregator, link, rng
        self.state, self.journal, port = folder / "north-state", folder / "journal", free_port()
        arguments = [f"redis://127.0.0.1:{link.port}", self.state, self.journal, port, spool_bytes]
        command = [sys.executable, "-m", "tests.end_to_end.busy_agent", *arguments]
        self.agent = Process(command, folder / "busy.log", port, {"PYTHONPATH": str(ROOT)})

    def pause(self):
        time.sleep(self.rng.uniform(0.05, 0.6))

    def restart(self, process):
        process.kill()
        self.pause()
        process.start()

    def kill_agent(self):
        self.restart(self.agent)

    def kill_aggregator(self):
        self.restart(self.aggregator)

    def empty_redis(self):
        self.restart(self.redis)

    def cut_link(self):
        self.link.cut()
        self.pause()
        self.link.mend()

    def step_clock(self):
        self.agent.popen.send_signal(signal.SIGUSR1)

    def fill_spool(self):
        self.agent.popen.send_signal(signal.SIGUSR2)

    def damage_spool(self, while_running=True):
        self.link.cut()
        time.sleep(0.5)
        if not while_running:
            self.agent.kill()
        with (self.state / "spool.db").open("r+b") as file:
            for _ in range(3):
                file.seek(self.rng.randrange(os.fstat(file.fileno()).st_size))
                file.write(self.rng.randbytes(3000))
        if not while_running:
            self.agent.start()
        self.link.mend()

    def damage_stopped_spool(self):
        self.damage_spool(while_running=False)

    def written(self, stage):
        """The highest revision of each event that reached this stage."""
        lines = [line.split() for line in self.journal.read_text().splitlines() if line.endswith(".")]
        return {name: int(line[1]) for line in lines if line[0] == stage for name in line[2:-1]}


HARMLESS = [Site.kill_agent, Site.kill_aggregator, Site.empty_redis, Site.cut_link, Site.step_clock]
HARMFUL = [Site.fill_spool, Site.damage_spool, Site.damage_stopped_spool]
SEEDS = range(int(os.environ.get("FAULT_SEEDS", "1")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("faults", [HARMLESS, HARMLESS + HARMFUL], ids=["without losses", "with losses"])
def test_every_spooled_event_is_stored_once_and_intact_or_counted(tmp_path, redis, aggregator, faults, seed):
    rng = random.Random(seed)
    with CuttableLink(redis.port) as link:
        site = Site(tmp_path, redis, aggregator, link, rng, 300_000 if Site.fill_spool in faults else 2**27)
        with site.agent:
            for fault in rng.sample(2 * faults, 2 * len(faults)):
                site.pause()
                fault(site)
                assert site.agent.popen.poll() is None, site.agent.output
            time.sleep(0.5)
            earlier = site.written("begun")
            eventually(lambda: any(item["id"] not in earlier for item in aggregator.items("events")), interval_s=0.5)
        with Agent(tmp_path, redis.url) as drainer:
            eventually(lambda: drainer.client.status().spool_records == 0)
            losses = dict(drainer.client.status().losses)
            assert drainer.kill(signal.SIGTERM) == 0

    items, begun, spooled = aggregator.items("events"), site.written("begun"), site.written("spooled")
    stored = {item["id"]: item for item in items}
    assert len(stored) == len(items) > 300
    assert stored.keys() <= begun.keys()
    missing = [name for name, revision in spooled.items() if name not in stored or stored[name]["revision"] < revision]
    assert len(missing) <= losses["full"] + losses["damaged"]
    for name, item in stored.items():
        sent = event(name, item["revision"]).event
        assert (item["score"], item["ended"], item["duration_s"]) == (sent.score, sent.ended, sent.duration_s)
        assert item["trail"] == [[point.time_s, point.x, point.y] for point in sent.trail]
    pictured = [item for item in items if item["context_url"]]
    assert len(items) - len(pictured) <= losses["pictures"]
    for item in rng.sample(pictured, 50):
        assert (
            aggregator.http.get(item["context_url"]).content == event(item["id"], 1, PICTURE_BYTES).event.context_jpeg
        )
    if faults == HARMLESS:
        assert (missing, losses["damaged"], losses["rejected"]) == ([], 0, 0)
    else:
        assert losses["full"] > 0
        assert losses["damaged"] > 0
        assert any(f"{losses['full']} records were dropped" in one["message"] for one in aggregator.items("notices"))


def test_a_dead_aggregator_cannot_fill_redis(tmp_path, redis):
    with CuttableLink(redis.port) as link:
        site, client = Site(tmp_path, redis, None, link, random.Random(0)), redis_client.from_url(redis.url)
        with site.agent:
            site.fill_spool()
            eventually(lambda: client.xlen("motewatch:north:records") == WINDOW_RECORDS)
            time.sleep(2)
            assert client.xinfo_stream("motewatch:north:records")["entries-added"] == WINDOW_RECORDS
            for _ in range(3):
                site.cut_link()
                time.sleep(1.5)
            assert client.xlen("motewatch:north:records") <= 2 * WINDOW_RECORDS


def test_a_full_disk_stops_neither_detection_nor_delivery(tmp_path, redis, aggregator, camera):
    with Agent(tmp_path, redis.url, cameras=[camera]) as agent:
        eventually(lambda: aggregator.items("events"))
        # From here on, every write to a file fails.
        resource.prlimit(agent.popen.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        before = len(aggregator.items("events"))
        eventually(lambda: len(aggregator.items("events")) >= before + 2)
        redis.kill()
        eventually(lambda: not agent.client.status().link_up and agent.client.status().spool_records)
        resource.prlimit(agent.popen.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert agent.kill(signal.SIGTERM) == 0
        before = aggregator.items("events")
        redis.start()
        agent.config.write_text(json.dumps(json.loads(agent.config.read_text()) | {"cameras": []}))
        agent.start()
        eventually(lambda: agent.client.status().spool_records == 0)
        assert aggregator.items("events") != before, "what waited in memory reaches the disk once it has room"
        assert all(item["ended"] for item in aggregator.items("events"))
        assert not any(agent.client.status().losses.values())
