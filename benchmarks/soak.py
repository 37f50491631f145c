"""An agent's memory while its cameras come and go. The minutes may be given; the default is 30."""

import random
import re
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.report import Report
from benchmarks.system import cameras, system
from tests.rig.cameras import Publisher
from tests.rig.clips import plant
from tests.rig.servers import Agent

CAMERAS = 4


def main() -> None:
    report, rng, samples = Report(), random.Random(0), []
    end_s = time.monotonic() + 60 * (float(sys.argv[1]) if sys.argv[1:] else 30)
    with system() as (folder, redis, aggregator, rtsp):
        clip = plant(folder / "loop.mp4", [(0.2, 4), (2, 3.5)], duration_s=6, size_wh=(640, 360), fps=15, view="trees")
        with Agent(folder, redis.url, cameras=cameras(CAMERAS, f"{rtsp.url}/live")) as agent:
            process = Path(f"/proc/{agent.popen.pid}")
            while time.monotonic() < end_s:
                with Publisher(clip.path, f"{rtsp.url}/live"):
                    time.sleep(rng.uniform(6, 10))
                    # Not all that is resident: the kernel may drop pages of libraries, which would hide a leak.
                    own_kib = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", (process / "status").read_text())
                    own_mb = sum(map(int, own_kib)) * 1024 / 1e6
                    samples.append((own_mb, *(len(list((process / part).iterdir())) for part in ("fd", "task"))))
                if rng.random() < 0.3:
                    rtsp.kill()
                    rtsp.start()
                time.sleep(rng.uniform(0, 3))
            report.note("reconnects", sum(camera.reconnects for camera in agent.cameras().values()))
            report.note("events stored", len(aggregator.items("events")))
    # The first sixth is for the allocator to settle.
    _, early, *_, late = (np.median(part, axis=0) for part in np.array_split(np.array(samples), 6))
    report.note("memory, second sixth of the run", early[0], "MB")
    report.note("memory, last sixth", late[0], "MB")
    report.check("growth in memory", 100 * (late[0] / early[0] - 1), "%", "<", 3)
    report.check("growth in open files", late[1] - early[1], "", "<", 1)
    report.check("growth in threads", late[2] - early[2], "", "<", 1)
    report.finish()


if __name__ == "__main__":
    main()
