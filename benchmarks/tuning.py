"""What Ray costs a trial, and what running trials side by side gains. It needs two cores, and about twelve minutes."""

import csv
import os
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import Report
from tests.rig.clips import plant
from tests.rig.datasets import labelled, save
from tests.rig.processes import MOTEWATCH
from tests.rig.sealed import Job, Sealed

SMALL = ("--size", 160, "--batch", 4)
ONE_CORE = ("env", 'RAY_OVERRIDE_RESOURCES={"CPU": 1}')
TWO_CORES = ("env", 'RAY_OVERRIDE_RESOURCES={"CPU": 2}')


def seconds(*jobs: Job) -> list[float]:
    """How long each runs on from now."""
    began_s, took_s = time.monotonic(), dict[Job, float]()
    while len(took_s) < len(jobs):
        time.sleep(0.1)
        took_s = {job: time.monotonic() - began_s for job in jobs if job.code is not None} | took_s
    for job in jobs:
        job.succeeds()
    return [took_s[job] for job in jobs]


def training_s(out: Path) -> float:
    """Of the study's first trial, without its start and its scoring."""
    return 60 * float(next(csv.DictReader((out / "results.csv").read_text().splitlines()))["minutes"])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1800, help="of each of the two trials")
    parser.add_argument("--long-s", type=float, default=300, help="the length of the lone trial, or 0 for none")
    given, report = parser.parse_args(), Report()
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as name, Sealed(folder := Path(name)) as sealed:
        data = labelled(folder / "clips", plant(folder / "three.mp4", [(-1.5, 5), (1, 3.5), (3, 5)], duration_s=6))
        tune = (*MOTEWATCH, "tune", save(folder, "study.yaml", "variants: [t-yolo]"), "--data", data, *SMALL)
        pair = (*tune, "--seeds", 2, "--max-steps", given.steps, "--no-export", "--out")
        (in_turn_s,) = seconds(sealed.program(*ONE_CORE, *pair, folder / "in-turn"))
        (together_s,) = seconds(sealed.program(*TWO_CORES, *pair, folder / "together"))
        report.note("two trials, one after the other", in_turn_s, "s")
        report.note("  the first one's steps", training_s(folder / "in-turn"), "s")
        report.note("two trials, side by side", together_s, "s")
        report.note("  the first one's steps", training_s(folder / "together"), "s")
        report.check("speed side by side, of that one after the other", 100 * in_turn_s / together_s, "%", ">=", 170)
        if not given.long_s:
            report.finish()

        # At the same time, so that the machine's moods touch both. All of Ray shares the trial's one core.
        steps = ("--max-steps", round(given.steps * given.long_s / training_s(folder / "together")))
        first, second = (("taskset", "-c", core) for core in sorted(os.sched_getaffinity(0))[:2])
        train = ("env", "MOTEWATCH_VALIDATIONS=1", *MOTEWATCH, "train", "t-yolo", "--data", data, *SMALL)
        plain_s, tuned_s = seconds(
            sealed.program(*first, *train, *steps, "--out", folder / "plain"),
            sealed.program(*second, *ONE_CORE, *tune, *steps, "--out", folder / "tuned"),
        )
        report.note("train, to its model", plain_s, "s")
        report.note("tune, to its winner and its report", tuned_s, "s")
        report.note("  the trial's steps", training_s(folder / "tuned"), "s")
        report.check("what tune adds", 100 * (tuned_s / plain_s - 1), "%", "<", 10)
    report.finish()


if __name__ == "__main__":
    main()
