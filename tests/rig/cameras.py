"""Cameras on loopback: a real RTSP server, and a clip that is published to it in a loop."""

import json
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

import av

from tests.rig.processes import Process, eventually, free_port, program


class RtspServer(Process):
    def __init__(self, folder: Path, reader: tuple[str, str] = ("any", "")) -> None:
        port = free_port()
        self.url = f"rtsp://127.0.0.1:{port}"
        config = dict.fromkeys(("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspTransports": ["tcp"],
            "rtspAddress": f"127.0.0.1:{port}",
            "writeQueueSize": 4096,
            "logLevel": "warn",
            "paths": {"all_others": {}},
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": reader[0], "pass": reader[1], "permissions": [{"action": "read"}]},
            ],
        }
        (folder / "mediamtx.yml").write_text(json.dumps(config))
        super().__init__([program("mediamtx"), folder / "mediamtx.yml"], folder / "mediamtx.log", port)


class Publisher:
    """Sends a clip's packets as they are, at its own pace, so it costs almost nothing. The clip has no B-frames."""

    def __init__(self, clip: Path, url: str) -> None:
        self.url = url
        self.sent_s: list[float] = []
        """The wall-clock time at which each frame left."""
        self._clip, self._stop = clip, Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()
        eventually(lambda: self.sent_s)

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        options = {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(self._clip) as source, av.open(self.url, "w", "rtsp", options) as sink:
            video = source.streams.video[0]
            stream, fps = sink.add_stream_from_template(video), video.guessed_rate
            assert fps
            frames = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video) if packet.size]
            sink.start_encoding()
            start_s = time.monotonic()
            for index in count():
                if self._stop.wait(start_s + index / fps - time.monotonic()):
                    return
                content, is_keyframe = frames[index % len(frames)]
                packet: av.Packet[Any] = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = stream, 1 / fps, is_keyframe
                packet.pts = packet.dts = index
                self.sent_s.append(time.time())
                sink.mux(packet)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
