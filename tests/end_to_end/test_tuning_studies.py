"""Every built-in study, to its report, and the private Ray instance that runs one by default.

Each runs some of its arms, or with WHOLE_STUDIES=1 all of them. test_study_design.py checks the settings of the rest.
"""

import csv
import os
import re

import cv2
import numpy as np
import pytest

from motewatch_trainer.tuning.study import BUILT_IN
from tests.rig.clips import plant
from tests.rig.cluster import Cluster
from tests.rig.datasets import labelled, save
from tests.rig.processes import MOTEWATCH, program
from tests.rig.sealed import Sealed

pytestmark = pytest.mark.timeout(900)

WHOLE = bool(os.environ.get("WHOLE_STUDIES"))
TINY = ["--scale", "n", "--size", 64, "--batch", 2, "--weights", "none", "--max-steps", 2, "--seeds", 1]
ARMS = {
    "ablation": ("color-t-yolo", ["color-t-yolo"]),
    "domains": ("specific", ["specific ground", "specific sky"]),
    "mixing": ("public,mixed", ["public", "mixed"]),
    "resolution": ("high", ["high"]),
    "augmentation": ("geometric", ["geometric"]),
    "backbones": ("design-5-tanh", ["design-5-tanh"]),
    "ladder": ("moonnet", ["moonnet"]),
    "yolc": ("tanh", ["tanh"]),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    clip = plant(folder / "one.mp4", [(-0.5, 3)], duration_s=1.2, size_wh=(96, 64), fps=5)
    rows = "clip,domain,site\na,sky,a\nb,sky,b\nc,ground,c\nd,ground,d\n"
    save(labelled(folder / "own", clip, "abcd"), "clips.csv", rows)
    labelled(folder / "public", clip, "ef")
    for name in ("train/a", "train/b", "val/c"):
        picture = cv2.rectangle(np.full((64, 64, 3), 60, np.uint8), (20, 24), (40, 36), (250, 250, 250), -1)
        cv2.imwrite(str(save(folder, f"stills/images/{name}.png", "")), picture)
        save(folder, f"stills/labelTxt/{name}.txt", "20 24 40 24 40 36 20 36 ship 0\n")
    return folder


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Sealed(tmp_path_factory.mktemp("cluster")) as sealed:
        yield Cluster(sealed, head_cpus=1)


def results(out):
    return list(csv.DictReader((out / "results.csv").read_text().splitlines()))


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"search"}))
def test_a_built_in_comparison_runs_to_its_report(cluster, data, tmp_path, name):
    only, arms = ARMS[name]
    sources = {"ablation": ["own"], "domains": ["own"], "mixing": ["own", "public"]}.get(name, ["stills"])
    flags = [*(f"--data={data / source}" for source in sources), "--no-export", *([] if WHOLE else ["--only", only])]
    output = cluster.tune(name, "--out", tmp_path, *TINY, *flags).succeeds()
    rows, page = results(tmp_path), (tmp_path / "report.html").read_text()
    assert {(row["state"], row["steps"]) for row in rows} == {("finished", "2")}, output
    assert [row["arm"] for row in rows if row["arm"] in arms] == arms
    assert page.count("<polyline") >= len(arms)
    assert ("paper's" in page) == (name not in ("domains", "mixing"))


def test_the_private_instance_keeps_to_loopback_and_a_search_passes_over_what_is_too_slow(data, tmp_path):
    out, calls = tmp_path / "out", tmp_path / "calls.txt"
    watched = [program("strace"), "--seccomp-bpf", "-fqq", "-o", calls, "-e", "trace=bind,connect,sendto,sendmsg"]
    flags = ["--only", "mote", "--scale", "n", "--max-steps", 2, "--trials", 2, "--latency-ms", 0.01, "--cpus", 2]
    with Sealed(tmp_path) as sealed:
        command = [*MOTEWATCH, "tune", "search", "--data", data / "own", "--out", out, *flags]
        job = sealed.program(*watched, "-e", "signal=none", "-s", 0, *command)
        assert (job.wait(), "no trial was within the latency limit" in job.output) == (1, True), job.output
    assert [(row["state"], row["steps"], float(row["latency_ms"]) > 1) for row in results(out)] == [
        ("too_slow", "0", True)
    ] * 2
    assert "too slow" in (out / "report.html").read_text()
    used = re.findall(r'(\w+)\(.*port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"(.+?)"', calls.read_text())
    assert {call for call, _, _ in used} >= {"bind", "connect"}
    assert {use for use in used if use[2] not in ("127.0.0.1", "::1", "::ffff:127.0.0.1") or use[1] == "53"} == set()
