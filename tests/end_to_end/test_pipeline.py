"""The main job: video in, events on the aggregator."""

import re
import signal
import subprocess
import time

import numpy as np
import pytest
import redis as redis_client

from motewatch_edge.control.certificates import make_certificates
from motewatch_trainer.datasets.reviews import read_reviews
from motewatch_trainer.training.refine import still_raised
from tests.rig.processes import MOTEWATCH, ROOT, Process, eventually, free_port, motewatch
from tests.rig.servers import Aggregator, Console, Redis


def run_agent(tmp_path, redis_url, *sources, site="north"):
    return motewatch("agent", *sources, "--site", site, "--redis", redis_url, "--state", tmp_path / site)


def planted_object(event, clip):
    """The one that the event's trail follows from start to end, if there is one."""
    near = []
    for time_s, x, y in event["trail"]:
        labels = clip.truth[round((event["source_time_s"] + time_s) * clip.fps)]
        near.append(set(labels.track_id[np.abs(labels.centre_xy - (x, y)).max(axis=1) < 7.5].tolist()))
    return min(set.intersection(*near), default=-1)


def test_each_planted_object_becomes_one_event(tmp_path, clip, redis, aggregator):
    started_s = time.time()
    agent = run_agent(tmp_path, redis.url, clip.path)
    assert agent.returncode == 0, agent.stderr
    events = aggregator.items("events")
    assert sorted(planted_object(event, clip) for event in events) == [0, 1, 2]
    for event in events:
        assert (event["site"], event["camera"], event["ended"]) == ("north", "three", True)
        assert event["duration_s"] > 2.5
        assert started_s - 10 < np.datetime64(event["time"].rstrip("Z"), "s").astype(int) <= time.time()
        assert aggregator.http.get(event["context_url"]).content.startswith(b"\xff\xd8")
        assert aggregator.http.get(event["crop_url"]).content[8:12] == b"WEBP"
    client = redis_client.from_url(redis.url)
    eventually(lambda: client.xlen("motewatch:north:records") == 0)
    assert client.xpending("motewatch:north:records", "aggregators")["pending"] == 0

    assert run_agent(tmp_path, redis.url, clip.path).returncode == 0
    assert aggregator.items("events") == events, "reading the same file again must store nothing twice"
    assert 3600 * aggregator.items("false-alarms")[0]["watched_hours"] == pytest.approx(6, abs=0.1)


def test_verdicts_become_a_dataset_of_what_the_detector_saw(tmp_path, clip, redis, model):
    token = "sixteen-characters-long"
    with Aggregator(tmp_path, redis.url, token=f"{token}-operator", read_token=token) as aggregator:
        assert run_agent(tmp_path, redis.url, clip.path).returncode == 0
        learn = "learn", "--aggregator", aggregator.url, "--out", tmp_path / "round", "--fetch-only"
        assert "answered 401. Give a token" in motewatch(*learn).stderr
        assert "Review some in the console" in motewatch(*learn, MOTEWATCH_TOKEN=token).stderr
        aggregator.http.auth = ("", f"{token}-operator")
        for event, verdict in zip(aggregator.items("events"), ["real", "false_alarm", None], strict=True):
            aggregator.http.put(f"/api/v1/events/north/{event['id']}/verdict", json={"verdict": verdict})
        assert "Names must match" in motewatch(*learn, "--site", "North", MOTEWATCH_TOKEN=token).stderr
        assert "at least 5 events of each verdict" in motewatch(*learn[:-1], MOTEWATCH_TOKEN=token).stderr
    real, false = read_reviews(tmp_path / "round/reviews")
    assert [{int(crop.labels.counted.sum()) for crop in one.crops} for one in (real, false)] == [{1}, {0}]
    assert still_raised(model, [real, false]) == {"false_alarm": (1, 1), "real": (1, 1)}


def test_the_agent_waits_for_an_aggregator_that_starts_late(tmp_path, clip, redis):
    command = [*MOTEWATCH, "agent", clip.path, "--site", "north", "--redis", redis.url, "--state", tmp_path / "state"]
    with Process(command, tmp_path / "agent.log") as agent:
        eventually(lambda: redis_client.from_url(redis.url).xlen("motewatch:north:records") >= 3)
        with pytest.raises(subprocess.TimeoutExpired):
            agent.popen.wait(1)
        with Aggregator(tmp_path, redis.url) as aggregator:
            assert agent.popen.wait(30) == 0
            assert len(aggregator.items("events")) == 3


def test_a_bad_file_fails_the_agent_but_not_the_other_files(tmp_path, clip, redis, aggregator):
    agent = run_agent(tmp_path, redis.url, tmp_path / "absent.mp4", clip.path)
    assert agent.returncode == 1
    assert "absent.mp4: no such file" in agent.stderr
    assert len(aggregator.items("events")) == 3


def test_a_site_runs_over_tls_under_the_documented_acl(tmp_path, clip):
    rule = re.search(r"^user north .*", (ROOT / "docs/delivery.md").read_text(), re.MULTILINE)[0]
    (tmp_path / "users.acl").write_text(
        f"user default on >cloud ~* &* +@all\n{rule.replace('PASSWORD', 'p@ss/w#rd')}\n"
    )
    (keys,), port, ca = make_certificates(tmp_path, ["127.0.0.1"]), free_port(), tmp_path / "ca.pem"
    tls = ["--tls-port", port, "--tls-cert-file", keys / "cert.pem", "--tls-key-file", keys / "key.pem"]
    with (
        Redis(tmp_path, "--aclfile", tmp_path / "users.acl", *tls, "--tls-auth-clients", "no") as redis,
        Aggregator(tmp_path, redis.url.replace("//", "//:cloud@")) as aggregator,
    ):
        url = f"rediss://north:p@ss/w#rd@127.0.0.1:{port}?ssl_ca_certs={ca}"
        assert run_agent(tmp_path, url, clip.path).returncode == 0
        for address, site, complaint in ((url, "south", "No permissions"), (url.split("?")[0], "north", "certificate")):
            command = [*MOTEWATCH, "agent", clip.path, "--site", site, "--redis", address, "--state", complaint]
            with Process(command, tmp_path / f"{complaint}.log") as refused:
                eventually(lambda: re.search(complaint, refused.output, re.IGNORECASE))  # noqa: B023
                assert "w#rd" not in refused.output
        assert [event["site"] for event in aggregator.items("events")] == ["north"] * 3


@pytest.mark.parametrize("through_redis", [False, True])
def test_up_keeps_serving_after_its_file_and_keeps_its_events(tmp_path, clip, through_redis, request):
    port = free_port()
    command = [
        *MOTEWATCH,
        "up",
        "--port",
        port,
        *(["--redis", request.getfixturevalue("redis").url] if through_redis else []),
    ]
    with Process([*command, clip.path], tmp_path / "up.log", port) as up:
        eventually(lambda: [event["ended"] for event in Console(port).items("events")] == [True] * 3)
        assert up.kill(signal.SIGINT) == 0
    with Process(command, tmp_path / "up.log", port):
        assert len(Console(port).items("events")) == 3


def test_the_demo_raises_events_on_every_camera_and_leaves_nothing_behind(tmp_path):
    port, scratch = free_port(), tmp_path / "scratch"
    scratch.mkdir()
    with Process([*MOTEWATCH, "demo", "--port", port], tmp_path / "demo.log", port, {"TMPDIR": str(scratch)}) as demo:
        eventually(lambda: len({event["camera"] for event in Console(port).items("events")}) == 4, 60)
        assert demo.kill(signal.SIGTERM) == 0
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["demo.log", "scratch"]
