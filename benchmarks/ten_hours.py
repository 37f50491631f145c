"""`motewatch train t-yolo` on one labelled 1080p video of ten minutes, and on one of ten hours."""

import json
import os
import subprocess
import time
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av

from benchmarks.report import Report
from motewatch_trainer.datasets.mot import write_mot
from motewatch_trainer.datasets.timeline import Timeline
from tests.rig.clips import Planted, camera_like, plant
from tests.rig.datasets import labelled
from tests.rig.processes import MOTEWATCH

FPS, LOOP_S, STEPS = 30, 10, 100


def lengthen(clip: Planted, path: Path, minutes: int) -> None:
    """The clip over and over, with every frame labelled."""
    loops = minutes * 60 // LOOP_S
    with av.open(clip.path) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.is_keyframe) for p in source.demux(video=0) if p.size]
        for number in range(loops * len(packets)):
            data, key = packets[number % len(packets)]
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), key
            packet.pts = packet.dts = number
            target.mux(packet)
    write_mot(path.with_suffix(".txt"), Timeline.of_frames(clip.truth * loops))


def main() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    report = Report()
    with TemporaryDirectory() as name:
        x264 = camera_like(FPS, 300_000, key_interval_s=2)
        clip = plant(Path(name, "loop.mp4"), [(-1, 8), (3, 8)], LOOP_S, (1920, 1080), FPS, x264=x264, noise=0.3)
        for minutes in (10, 600):
            data, out = labelled(Path(name, "data"), clip, ["long", "short"]), Path(name, str(minutes))
            lengthen(clip, data / "long.mp4", minutes)
            inputs = set(Path(name).rglob("*"))
            command = ["train", "t-yolo", "--data", data, "--out", out, "--size", 320, "--max-steps", STEPS]
            started_s = time.perf_counter()
            run = subprocess.Popen([*MOTEWATCH, *map(str, command)], env=os.environ | {"TMPDIR": name})
            _, status, usage = os.wait4(run.pid, 0)
            assert (status, json.loads((out / "run.json").read_text())["steps"]) == (0, STEPS)
            written = [path for path in set(Path(name).rglob("*")) - inputs if path.is_file()]
            report.note(f"{minutes} minutes: the whole command", time.perf_counter() - started_s, "s")
            report.check(f"{minutes} minutes: peak memory", usage.ru_maxrss / 2**20, "GiB", "<", 4)
            report.check(f"{minutes} minutes: files written", len(written), "", "<", 12)
    report.finish()


if __name__ == "__main__":
    main()
