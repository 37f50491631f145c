"""Live cameras, through a real RTSP server."""

import base64
import hashlib
import re
import signal
import socket
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import cv2
import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from motewatch_edge.video.recordings import open_recording
from motewatch_edge.video.writer import VideoWriter
from tests.rig.cameras import Publisher, RtspServer
from tests.rig.clips import camera_like, plant
from tests.rig.processes import eventually, free_port
from tests.rig.servers import Agent

PASSWORD = "s3cret@/#?%41 +&é"  # mediamtx takes no colon, so the HTTP camera adds one.


def kinds(aggregator, camera):
    return [notice["kind"] for notice in reversed(aggregator.items("notices")) if notice["camera"] == camera]


def states(agent):
    return {name: status.state for name, status in agent.cameras().items()}


@contextmanager
def http_camera(clip):
    """Motion JPEG at /mjpeg, and at /page something that is not video."""
    jpegs = [cv2.imencode(".jpg", frame.bgr())[1].tobytes() for frame in open_recording(clip.path)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = (
                self.headers["Authorization"] == f"Basic {base64.b64encode(f'admin:{PASSWORD}:1'.encode()).decode()}"
            )
            if self.path != "/mjpeg":
                return self.answer(200, {"Content-Length": 5000}, [b"<p>Log in " * 500])
            if not allowed:
                return self.answer(401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0}, [])
            part = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            parts = [part % (len(jpeg), jpeg) for jpeg in jpegs[::2]]
            return self.answer(200, {"Content-Type": "multipart/x-mixed-replace;boundary=cut"}, parts * 100)

        def answer(self, status, headers, parts):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                for part in parts:
                    self.wfile.write(part)
                    time.sleep(2 / clip.fps)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_each_fault_is_named_none_touches_another_camera_and_no_password_shows(tmp_path, redis, aggregator, loop):
    digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
    (tmp_path / "password").write_text(f"\ufeff{PASSWORD}\r\n")
    with (
        RtspServer(tmp_path, ("admin", f"sha256:{digest}")) as server,
        Publisher(loop.path, f"{server.url}/live") as live,
        socket.create_server(("127.0.0.1", 0)) as mute,
        http_camera(loop) as http,
    ):
        working = {
            "apart": {"source": live.url, "username": "admin", "password": PASSWORD},
            "from a file": {"source": live.url, "username": "admin", "password_file": "password", "rate": 5},
            "from a variable": {"source": live.url, "username": "admin", "password_env": "GATE"},
            "pasted": {"source": live.url.replace("//", f"//admin:{PASSWORD.replace('%', '%25')}@")},
            "motion JPEG": {"source": f"{http}/mjpeg", "username": "admin", "password": f"{PASSWORD}:1"},
        }
        faulty = {
            "refused the password": live.url.replace("//", "//admin:s3cr-wrong@"),
            "connection was refused": f"rtsp://admin:s3cr@127.0.0.1:{free_port()}/live?password=s3cr",
            "not found": working["pasted"]["source"] + "-not",
            "timeout": f"rtsp://127.0.0.1:{mute.getsockname()[1]}/live",
            "codec": f"{http}/page",
            "was not found": "/dev/video63",
        }
        cameras = [{"name": name, **fields} for name, fields in working.items()]
        cameras += [{"name": name, "source": source} for name, source in faulty.items()]
        with Agent(tmp_path, redis.url, env={"GATE": PASSWORD}, cameras=cameras) as agent:
            eventually(lambda: states(agent) == dict.fromkeys(working, "ok") | dict.fromkeys(faulty, "offline"))
            eventually(lambda: {event["camera"] for event in aggregator.items("events")} == working.keys())
            now = agent.cameras()
            for name in faulty:
                assert name in now[name].problem
                assert eventually(lambda: kinds(aggregator, name)) == ["offline"]  # noqa: B023
                assert len(re.findall(rf":\d\d {name}: ", agent.output)) == 1, "repeats are not logged"
            assert all(now[name].reconnects == 0 for name in working)
            slow = now["from a file"]
            assert 3.5 < slow.frames_decoded / (slow.frames_analysed + slow.frames_skipped + 2) < 4.5
            ended = [
                event for event in aggregator.items("events") if event["camera"] == "motion JPEG" and event["ended"]
            ]
            assert 100 < ended[-1]["speed_px_s"] < 170, "a stream without timestamps is timed by arrival"
            assert {camera["camera"] for camera in aggregator.items("cameras") if camera["live"]} == working.keys()
            shown = [
                agent.output,
                agent.client.status(),
                httpx.get(agent.metrics_url).text,
                aggregator.items("notices"),
            ]
            assert "s3cr" not in str(shown)


def test_a_camera_that_goes_away_is_reported_and_picked_up_again(tmp_path, redis, aggregator, rtsp, loop):
    url = f"{rtsp.url}/live"
    with Agent(tmp_path, redis.url, cameras=[{"name": "gate", "source": url}]) as agent:

        def detecting_again(*expected):
            before = agent.cameras()["gate"].events
            eventually(lambda: agent.cameras()["gate"].events > before and kinds(aggregator, "gate") == list(expected))

        eventually(lambda: kinds(aggregator, "gate") == ["offline"])
        with Publisher(loop.path, url):
            detecting_again("offline", "recovered")
            rtsp.popen.send_signal(signal.SIGSTOP)  # The connection stays open, and silent.
            eventually(lambda: kinds(aggregator, "gate") == ["offline", "recovered", "offline"])
            assert all(event["ended"] for event in aggregator.items("events"))
            rtsp.kill()
        agent.kill()
        agent.start()
        rtsp.start()
        with Publisher(loop.path, url):
            detecting_again("offline", "recovered", "offline", "recovered")


def test_frozen_covered_and_swarming_cameras_each_raise_one_notice(tmp_path, redis, aggregator, rtsp, loop):
    rng, view = np.random.default_rng(0), next(iter(open_recording(loop.path))).luma
    for name, pictures in {
        "frozen": [view] * 10,
        "covered": [rng.normal(18, 2, view.shape).astype(np.uint8) for _ in range(10)],
    }.items():
        with VideoWriter(tmp_path / f"{name}.mp4", 10, camera_like(10)) as writer:
            for index, picture in enumerate(pictures):
                writer.write(picture, index / 10)
    plant(tmp_path / "degraded.mp4", [(start / 4, 3) for start in range(-8, 16)], duration_s=4, fps=10)
    names = ["frozen", "covered", "degraded"]
    publishers = [Publisher(tmp_path / f"{name}.mp4", f"{rtsp.url}/{name}") for name in names]
    cameras = [{"name": name, "source": f"{rtsp.url}/{name}", "limits": {"max_events_per_minute": 5}} for name in names]
    with Agent(tmp_path, redis.url, cameras=cameras) as agent:
        eventually(lambda: [kinds(aggregator, name) for name in names] == [[name] for name in names], 60)
        assert len(aggregator.items("events")) <= 5 + 6 < agent.cameras()["degraded"].suppressed_events
        for publisher in publishers:
            publisher.stop()
        with Publisher(loop.path, f"{rtsp.url}/frozen"), Publisher(loop.path, f"{rtsp.url}/covered"):
            eventually(lambda: kinds(aggregator, "frozen")[-1] == kinds(aggregator, "covered")[-1] == "recovered")


def test_sigterm_ends_open_tracks_and_exits_promptly(tmp_path, redis, aggregator, camera):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        cameras = [camera, f"rtsp://127.0.0.1:{mute.getsockname()[1]}/stuck"]
        with Agent(tmp_path, redis.url, cameras=cameras) as agent:
            eventually(lambda: any(not event["ended"] for event in aggregator.items("events")))
            agent.popen.terminate()
            assert agent.popen.wait(5) == 0
    assert all(event["ended"] for event in aggregator.items("events"))


def test_an_agent_that_has_fallen_behind_skips_to_the_present_and_counts_it(tmp_path, redis, camera):
    with Agent(
        tmp_path, redis.url, threads=1, cameras=[{"name": f"{n}", "source": camera, "rate": 20} for n in range(3)]
    ) as agent:
        eventually(lambda: [status.frames_analysed > 0 for status in agent.cameras().values()] == [True] * 3)
        agent.popen.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        agent.popen.send_signal(signal.SIGCONT)
        eventually(lambda: all(one.frames_skipped and one.frame_age_s < 0.5 for one in agent.cameras().values()))
        families = {family.name: family for family in text_string_to_metric_families(httpx.get(agent.metrics_url).text)}
    assert all(name.startswith("motewatch_") for name in families)
    for name in ("frames_decoded", "frames_analysed", "frames_skipped"):
        assert [sample.value > 0 for sample in families[f"motewatch_camera_{name}"].samples] == [True] * 3
    assert [one.labels["state"] for one in families["motewatch_camera_state"].samples if one.value] == ["ok"] * 3
    assert {sample.labels["reason"] for sample in families["motewatch_losses"].samples} >= {"full", "damaged"}
    assert {sample.labels["stage"] for sample in families["motewatch_stage_seconds"].samples} >= {"decode", "detect"}
    assert families["motewatch_model_info"].samples[0].labels["provider"] == "CPUExecutionProvider"
    assert {
        "motewatch_spool_bytes",
        "motewatch_spool_oldest_age_seconds",
        "motewatch_camera_reconnects",
    } <= families.keys()
