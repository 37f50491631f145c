"""Small and large inputs, through each way in: picture sizes, lengths, objects in view, cameras and start-up.

Nothing was tuned on these clips. They are cut and tiled from the generated footage, and kept in runs/.
"""

import os
import sys
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.detect_speed import decode_ms
from benchmarks.footage import FOLDER, FPS, footage
from benchmarks.measuring import measured
from benchmarks.overload import watch
from benchmarks.report import Report
from benchmarks.system import system
from benchmarks.ten_hours import LOOP_S, lengthen
from motewatch_edge.video.recordings import open_recording
from motewatch_edge.video.writer import VideoWriter
from motewatch_trainer.scenes.textures import Size
from tests.rig.cameras import Publisher
from tests.rig.clips import Planted, camera_like
from tests.rig.processes import MOTEWATCH
from tests.rig.servers import Agent

SMALL, FULL_HD = (320, 256), (1920, 1080)

_FROM_PYTHON = "import motewatch, sys; [frame.detections for frame in motewatch.detect(sys.argv[1], threads=1)]"


def clip(size_wh: Size, objects: int = 1, pan_px_s: int = 0) -> Path:
    """Ten seconds of a lake, over which dots of 3 px fly and turn at the edges."""
    (width, height), rng = size_wh, np.random.default_rng(0)
    if (path := FOLDER / f"width-{width}-{objects}-{pan_px_s}.mp4").exists():
        return path
    start_xy, velocity_xy = rng.random((objects, 2)) * size_wh, rng.normal(0, 30, (objects, 2))
    x264 = camera_like(FPS, round(2.4 * width * height), key_interval_s=2) | {"preset": "superfast"}
    with VideoWriter(draft := path.with_suffix(".part"), FPS, x264) as writer:
        for frame in islice(open_recording(footage("water")), LOOP_S * FPS):
            more, panned = np.subtract((height, width), frame.luma.shape).clip(0), round(pan_px_s * frame.time_s)
            luma = np.pad(frame.luma, ((0, more[0]), (0, more[1] + panned)), "symmetric")
            luma = luma[:height, panned : panned + width].copy()
            place_xy = np.abs((start_xy + velocity_xy * frame.time_s + size_wh) % np.multiply(size_wh, 2) - size_wh)
            for x, y in np.rint(16 * place_xy).astype(int).tolist():
                cv2.circle(luma, (x, y), 24, 10, -1, cv2.LINE_AA, shift=4)
            writer.write(luma, frame.time_s)
    return draft.replace(path)


def timed(report: Report, name: str, video: Path, command: Sequence[object]) -> tuple[float, float]:
    (decode, frames), (taken_s, peak_mb) = decode_ms(video), measured(command)
    ms = 1000 * taken_s / frames
    report.note(name, ms, f"ms a frame, {ms / decode:.1f} times decoding, {peak_mb:.0f} MB")
    return ms, peak_mb


def files(report: Report, folder: Path, redis_url: str) -> None:
    def detect(name: str, video: Path, *flags: str) -> tuple[float, float]:
        return timed(report, name, video, [*MOTEWATCH, "detect", video, "--threads", 1, "--out", folder, *flags])

    sizes = {wh: detect("detect, {}x{}".format(*wh), clip(wh)) for wh in (SMALL, (1280, 720), FULL_HD, (3840, 2160))}
    report.check("4K against 1080p, in time", sizes[3840, 2160][0] / sizes[FULL_HD][0], "times", "<", 4.5)
    for objects in (1, 50, 500):
        video = clip(FULL_HD, objects)
        if objects > 1:
            detect(f"detect, 1080p, {objects} objects", video)
        flags = "--site", objects, "--redis", redis_url, "--state", folder / str(objects), "--threads", 1
        timed(report, f"agent, 1080p, {objects} in view", video, [*MOTEWATCH, "agent", video, *flags])
    detect("detect, 1080p, panning", clip(FULL_HD, pan_px_s=60))
    detect("detect --render, 1080p", clip(FULL_HD), "--render")
    timed(report, "from Python, 1080p", clip(FULL_HD), [sys.executable, "-c", _FROM_PYTHON, clip(FULL_HD)])
    lengthen(Planted(clip(SMALL), FPS, []), hour := folder / "hour.mp4", 60)
    report.check("an hour against 10 s, in memory", detect("detect, an hour", hour)[1] / sizes[SMALL][1], "", "<", 1.2)


def cameras(report: Report, agent: Agent, url: str) -> None:
    for count in (1, 8, 32):
        watch(agent, url, count, 0.1)
        before_s, began_s = _busy_s(agent.popen.pid), time.monotonic()
        _, (analysed, skipped), _ = watch(agent, url, count, 8)
        share = (_busy_s(agent.popen.pid) - before_s) / (time.monotonic() - began_s) / count
        lost = skipped.sum() / (analysed + skipped).sum()
        report.note(f"agent, {count} live of 320x256", 100 * share, f"% of a core each, {lost:.0%} skipped")


def _busy_s(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    report, cores = Report(), os.sched_getaffinity(0)
    with system() as (folder, redis, _, rtsp):
        cv2.imwrite(str(picture := folder / "one.png"), np.zeros(SMALL[::-1], np.uint8))
        for command in (["--help"], ["detect", picture], ["data", "check", "--help"], ["fleet", "--help"]):
            name = " ".join(word for word in command if isinstance(word, str))
            report.note(f"start-up: {name}", min(measured([*MOTEWATCH, *command])[0] for _ in range(3)), "s")
        with Publisher(clip(SMALL), f"{rtsp.url}/live") as live, Agent(folder, redis.url) as agent:
            cameras(report, agent, live.url)
        os.sched_setaffinity(0, {max(cores)})
        files(report, folder, redis.url)
    report.finish()


if __name__ == "__main__":
    main()
