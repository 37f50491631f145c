"""gRPC, and the fleet command on top of it."""

import json
import signal
import subprocess
from itertools import islice

import cv2
import httpx
import pytest

from motewatch_edge.errors import ControlError
from motewatch_proto.v1 import control_pb2 as pb
from tests.rig import models
from tests.rig.processes import eventually, free_port, motewatch, program
from tests.rig.servers import Agent

EVERYWHERE = "masks:\n  - polygon: [[0, 0], [1, 0], [1, 1], [0, 1]]\n"


def fleet(agent, *arguments):
    return motewatch("fleet", *arguments, "--agent", agent.address)


def grpcurl(*arguments):
    return subprocess.run([program("grpcurl"), *map(str, arguments)], capture_output=True, text=True, timeout=30)


def detecting(agent):
    return eventually(lambda: all(camera.frames_analysed for camera in agent.cameras().values()))


def test_cameras_and_zones_change_while_running_and_outlast_a_restart(tmp_path, redis, camera):
    (tmp_path / "mask.yaml").write_text(EVERYWHERE)
    with Agent(tmp_path, redis.url, cameras=[{"name": "seeded", "source": camera}]) as agent:
        assert fleet(agent, "add", "[red]gate", camera.replace("//", "//any:s3cr@")).returncode == 0
        eventually(lambda: agent.cameras()["[red]gate"].events)
        assert "[red]gate" in fleet(agent, "status").stdout
        assert fleet(agent, "snapshot", "[red]gate", "--out", tmp_path / "now.jpg").returncode == 0
        assert cv2.imread(str(tmp_path / "now.jpg")).shape == (216, 384, 3)

        stale = fleet(agent, "change", "[red]gate", "--file", tmp_path / "mask.yaml", "--revision", 1)
        assert (stale.returncode, "revision 2, not 1" in stale.stderr) == (1, True)
        assert fleet(agent, "change", "[red]gate", "--file", tmp_path / "mask.yaml", "--revision", 2).returncode == 0
        masked = agent.cameras()["[red]gate"]
        assert masked.events, "a new mask does not restart the camera"
        tracked = (frame for frame in agent.client.detections("[red]gate") if frame.detections)
        assert len({frame.detections[0].track_id for frame in islice(tracked, 45)}) > 1
        assert agent.cameras()["[red]gate"].events == masked.events

        assert "already a camera" in fleet(agent, "add", "seeded", camera).stderr
        assert "no camera named" in fleet(agent, "remove", "absent").stderr
        assert fleet(agent, "remove", "seeded").returncode == 0
        agent.kill()
        agent.start()
        shown = fleet(agent, "status", "--json").stdout
        status = json.loads(shown)[agent.address]
        assert (status["revision"], [one["camera"]["name"] for one in status["cameras"]]) == ("4", ["[red]gate"])
        assert len(status["cameras"][0]["camera"]["masks"][0]["polygon"]) == 4
        assert "s3cr" not in shown
        assert (agent.state / "state.json").stat().st_mode & 0o077 == 0


def test_a_model_is_swapped_without_a_gap_a_bad_one_is_refused_and_rollback_returns(tmp_path, redis, camera):
    with Agent(tmp_path, redis.url, cameras=[{"name": "gate", "source": camera}]) as agent:
        client, shipped = agent.client, agent.client.status().model_id
        stream = client.detections(conf=0.01)
        frames = list(islice(stream, 5))
        for bad, complaint in [
            (b"junk" * 2**21, "not an ONNX model"),
            (models.constant(tmp_path / "bad.onnx", "1, 1, 4, 4, 7, 0").read_bytes(), "out of range"),
            (models.relabelled(tmp_path / "bad.onnx", format_version=9).read_bytes(), "newer"),
        ]:
            with pytest.raises(ControlError, match=f"{complaint}.* {shipped} runs on"):
                client.upload_model(bad)
        with pytest.raises(ControlError, match="SHA-256"):
            client._call(client._stub.UploadModel, iter([pb.UploadModelRequest(sha256="0" * 64, chunk=b"x")]))
        assert (client.status().revision, list(agent.state.glob("models/*"))) == (1, [])

        expected = [shipped]
        for path in (models.relabelled(tmp_path / "same.onnx", name="twin"), models.constant(tmp_path / "other.onnx")):
            expected.append(client.upload_model(path.read_bytes()).model_id)
            while frames[-10:][0].model_id != expected[-1]:
                frames.append(next(stream))
        assert list(dict.fromkeys(frame.model_id for frame in frames)) == expected
        status = agent.cameras()["gate"]
        missed = round((frames[-1].time_us - frames[0].time_us) / 1e5) + 1 - len(frames)
        assert missed <= status.frames_skipped + 2
        assert (status.reconnects, status.failures) == (0, 0)

        agent.kill()
        agent.start()
        assert agent.client.status().model_id == expected[2]
        assert [agent.client.roll_back_model().model_id for _ in range(2)] == expected[1::-1]
        assert "no earlier model" in fleet(agent, "rollback").stderr


def test_a_rollout_stops_at_an_agent_that_it_harms(tmp_path, redis, camera):
    slow = {"cameras": [camera], "rate": 4}  # On a busy machine, more would make any model seem harmful.
    with Agent(tmp_path, redis.url, "a", **slow) as a, Agent(tmp_path, redis.url, "b", **slow) as b:
        assert detecting(a)
        assert detecting(b)
        shipped = a.client.status().model_id

        def roll_out(path):
            return motewatch("fleet", "rollout", path, "--watch", 3, MOTEWATCH_AGENTS=f"{a.address},{b.address}")

        harmful = roll_out(models.fails_on_large_frames(tmp_path / "frail.onnx"))
        assert (harmful.returncode, "stopped with 0 of 2" in harmful.stderr) == (1, True)
        assert (a.client.status().model_id, b.client.status().revision) == (shipped, 1)
        assert roll_out(models.relabelled(tmp_path / "good.onnx", name="good")).returncode == 0
        assert all(agent.client.status().model_id.startswith("good-") for agent in (a, b))
        b.kill(signal.SIGTERM)
        status = motewatch("fleet", "status", "--agent", a.address, "--agent", b.address)
        assert (status.returncode, "good-" in status.stdout, "no answer" in status.stdout) == (1, True, True)


def test_with_tls_and_a_token_only_health_is_open_and_grpcurl_works(tmp_path, redis):
    assert motewatch("fleet", "certs", "127.0.0.1", "--out", tmp_path).returncode == 0
    tls = {"tls_cert": "127.0.0.1/cert.pem", "tls_key": "127.0.0.1/key.pem"}
    with Agent(tmp_path, redis.url, token_file="token", **tls) as agent:
        ca, token = tmp_path / "ca.pem", (tmp_path / "token").read_text()
        assert "north" in fleet(agent, "status", "--ca", ca, "--token-file", tmp_path / "token").stdout
        assert "token is missing" in fleet(agent, "status", "--ca", ca).stderr
        assert "cannot be reached" in fleet(agent, "status", "--token-file", tmp_path / "token").stderr
        signed = ("-cacert", ca, "-H", f"authorization: Bearer {token}", agent.address)
        assert "SERVING" in grpcurl(*signed, "grpc.health.v1.Health/Check").stdout
        assert json.loads(grpcurl(*signed, "motewatch_proto.v1.AgentService/GetStatus").stdout)["site"] == "north"
        assert "Unauthenticated" in grpcurl("-cacert", ca, agent.address, "list").stderr
        assert httpx.get(agent.metrics_url).status_code == 401
        assert httpx.get(agent.metrics_url, headers={"Authorization": f"Bearer {token}"}).status_code == 200
        assert httpx.get(agent.metrics_url.replace("metrics", "healthz")).status_code == 200


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--grpc", "0.0.0.0:1"], "needs a token and TLS"),
        (["--metrics", "0.0.0.0:1"], "need a token"),
        (["--device", "cuda"], "has no CUDAExecutionProvider"),
        (["--site", "no:colons"], "site: use up to"),
        (["--redis", "redis://:s3cr@localhost:port"], "redis: expected"),
        (["ftp://admin:s3cr@127.0.0.1/x"], "should be a file"),
    ],
)
def test_an_agent_refuses_to_start_wrongly(tmp_path, flags, complaint):
    result = motewatch(
        "agent", "--site", "a", "--redis", f"redis://127.0.0.1:{free_port()}", "--state", tmp_path, *flags
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert complaint in result.stderr
    assert "s3cr" not in result.stderr


def test_a_second_agent_shares_neither_the_state_nor_the_port(tmp_path, redis):
    with Agent(tmp_path, redis.url) as agent:
        command = ("agent", "--site", "b", "--redis", redis.url, "--grpc", agent.address, "--state")
        assert "another agent is using it" in motewatch(*command, agent.state).stderr
        assert "the port is in use" in motewatch(*command, tmp_path / "b").stderr


def test_no_model_or_change_leaves_an_agent_blind_in_silence_or_out_of_reach(tmp_path, redis, aggregator, camera):
    frail = models.fails_on_large_frames(tmp_path / "frail.onnx")
    with Agent(tmp_path, redis.url, cameras=[{"name": "gate", "source": camera}]) as agent:
        shipped = agent.client.status().model_id
        agent.client.upload_model(frail.read_bytes())
        eventually(lambda: [notice["kind"] for notice in aggregator.items("notices")] == ["failing"])
        assert "gate is failing" in fleet(agent, "rollout", frail).stderr
        agent.client.add_camera(pb.Camera(name="typo", source="absent.mp4"))
        agent.client.remove_camera("gate")
        agent.kill()
        next(agent.state.glob("models/*.onnx")).write_bytes(b"")
        agent.start()
        eventually(lambda: [status.state for status in agent.cameras().values()] == ["failed"])
        with pytest.raises(subprocess.TimeoutExpired):
            agent.popen.wait(1)
        assert agent.client.status().model_id == shipped
