"""From the return of a camera's stream to its next analysed frame."""

import random
import signal
import time

from benchmarks.footage import footage
from benchmarks.report import Report
from benchmarks.system import cameras, system
from tests.rig.cameras import Publisher
from tests.rig.processes import eventually
from tests.rig.servers import Agent

ROUNDS = 3


def main() -> None:
    report, rng, clip = Report(), random.Random(0), footage("sky")
    with (
        system() as (folder, redis, _, rtsp),
        Agent(folder, redis.url, cameras=cameras(1, f"{rtsp.url}/live")) as agent,
    ):

        def analysed() -> int:
            return agent.cameras()["camera 0"].frames_analysed

        def wait_for_a_frame() -> float:
            start_s, before = time.monotonic(), analysed()
            eventually(lambda: analysed() > before, 60)
            return time.monotonic() - start_s

        for outage in ("stream ends", "server is down", "server hangs"):
            times_s = []
            for _round in range(ROUNDS):
                with Publisher(clip, f"{rtsp.url}/live"):
                    wait_for_a_frame()
                    if outage != "stream ends":
                        rtsp.popen.send_signal(signal.SIGKILL if outage == "server is down" else signal.SIGSTOP)
                    if outage == "server hangs":
                        time.sleep(rng.uniform(7, 12))
                        rtsp.popen.send_signal(signal.SIGCONT)
                if outage != "server hangs":
                    time.sleep(rng.uniform(8, 12))  # Long enough for the retries to reach their slowest.
                if outage == "server is down":
                    rtsp.start()
                with Publisher(clip, f"{rtsp.url}/live"):
                    times_s.append(wait_for_a_frame())
            report.check(f"{outage}: worst of {ROUNDS}", max(times_s), "s", "<", 10)
    report.finish()


if __name__ == "__main__":
    main()
