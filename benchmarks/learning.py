"""One round of verdicts and fine-tuning on a site with a stubborn nuisance, through the real agent and aggregator.

The verdicts are given from the generator's own labels. The model is then judged on days that nobody reviewed.
Given a folder of real labelled clips, it also scores what the round has cost on those.
"""

import json
import sys
import time
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from benchmarks.report import Report
from benchmarks.stubborn_site import day
from benchmarks.system import system
from tests.rig.clips import Planted, camera_like
from tests.rig.processes import motewatch
from tests.rig.servers import Aggregator

REVIEWED_DAY, OTHER_DAYS = 10, (11, 12, 13)
DURATION_S, FPS = 90, 10

_NOTHING = -1


def film(folder: Path, seed: int) -> Planted:
    path = folder / f"day-{seed}.mp4"
    return Planted(path, FPS, day(seed, DURATION_S).save(path, DURATION_S, FPS, camera_like(FPS)))


def followed(event: dict[str, Any], clip: Planted) -> int:
    """The object that most of its trail lies on."""

    def under(time_s: float, x: float, y: float) -> int:
        labels = clip.truth[round((event["source_time_s"] + time_s) * clip.fps)]
        return int(min(labels.track_id[np.abs(labels.centre_xy - (x, y)).max(axis=1) < 7.5], default=_NOTHING))

    return mode(under(*point) for point in event["trail"])


def watch(
    folder: Path, redis_url: str, aggregator: Aggregator, site: str, clips: list[Planted], *flags: object
) -> list[tuple[dict[str, Any], int]]:
    """Each event, with the object that it followed."""
    cameras = "".join(f"\n- {{source: {clip.path}, limits: {{max_events_per_minute: 6000}}}}" for clip in clips)
    (folder / "site.yaml").write_text(f"cameras:{cameras}")
    motewatch(
        "agent",
        "--config",
        folder / "site.yaml",
        "--site",
        site,
        "--redis",
        redis_url,
        "--state",
        folder / site,
        *flags,
    ).check_returncode()
    by_camera = {clip.path.stem: clip for clip in clips}
    return [(event, followed(event, by_camera[event["camera"]])) for event in aggregator.items("events", site=site)]


def main() -> None:
    report = Report()
    with system() as (folder, redis, aggregator, _):
        reviewed = watch(folder, redis.url, aggregator, "reviewed", [film(folder, REVIEWED_DAY)])
        for event, found in reviewed:
            verdict = {"verdict": "false_alarm" if found == _NOTHING else "real"}
            aggregator.http.put(f"/api/v1/events/reviewed/{event['id']}/verdict", json=verdict).raise_for_status()
        report.note("false alarms reviewed", sum(found == _NOTHING for _, found in reviewed))
        report.note("real events reviewed", sum(found != _NOTHING for _, found in reviewed))
        started_s = time.monotonic()
        learning = motewatch("learn", "--aggregator", aggregator.url, "--out", folder / "round")
        assert learning.returncode == 0, learning.stderr
        report.note("motewatch learn", time.monotonic() - started_s, "s")
        clips = [film(folder, seed) for seed in OTHER_DAYS]
        before = watch(folder, redis.url, aggregator, "before", clips)
        after = watch(folder, redis.url, aggregator, "after", clips, "--model", folder / "round/model.onnx")
        for data in sys.argv[1:]:
            for name, flags in (("before", []), ("after", ["--model", folder / "round/model.onnx"])):
                scores = json.loads(motewatch("eval", data, *flags, "--json", "--report", folder / "eval.html").stdout)
                for domain, score in scores["domains"].items():
                    if score["labels"]:
                        report.note(f"{name}: AP on {domain}", 100 * score["ap"], "%")
    false_before, false_after = (sum(found == _NOTHING for _, found in events) for events in (before, after))
    real_before, real_after = (
        {(event["camera"], found) for event, found in events if found != _NOTHING} for events in (before, after)
    )
    report.note(
        "other days: objects", sum(len({int(n) for labels in clip.truth for n in labels.track_id}) for clip in clips)
    )
    report.note("before: objects with an event", len(real_before))
    report.note("after: objects with an event", len(real_after))
    report.note("before: false events", false_before)
    report.note("after: false events", false_after)
    report.check("false events cut by", 100 - 100 * false_after / false_before, "%", ">=", 50)
    report.check("objects that had an event, and now have none", len(real_before - real_after), "", "<", 1)
    report.finish()


if __name__ == "__main__":
    main()
