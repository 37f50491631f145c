"""Studies on a real Ray cluster: a head with no cores, and two nodes that declare a GPU each.

Each node has its own network namespace and scratch disk. The last test kills one of them.
"""

import csv
import json
import signal
from collections import Counter

import cv2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from motewatch_edge.detection.model import Model
from motewatch_trainer.tuning.records import Record, read_records
from motewatch_trainer.tuning.storage import Place
from tests.rig.clips import plant
from tests.rig.cluster import BUCKET, Cluster
from tests.rig.datasets import labelled, save
from tests.rig.sealed import SCRATCH, Sealed

pytestmark = pytest.mark.timeout(900)

BIG, SMALL = "10.77.0.2", "10.77.0.3"
TINY = "settings: {size: 32, batch: 4, pool: 64, reuse: 1000}\nframes: 30\nlatency_wh: [128, 64]\n"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return labelled(folder / "clips", plant(folder / "one.mp4", [(-0.5, 3)], duration_s=2, size_wh=(160, 96), fps=10))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Sealed(tmp_path_factory.mktemp("cluster")) as sealed:
        cluster = Cluster(sealed)
        cluster.nodes = {BIG: cluster.add_node(BIG, cpus=3, gpus=1), SMALL: cluster.add_node(SMALL, cpus=1, gpus=1)}
        yield cluster


@pytest.mark.parametrize(
    ("asked", "needs"),
    [(["--gpus", 1, "--trial-workers", 4], "4 workers with 1 core and 1 GPU each"), (["--cpus", 4], "1 worker with 4")],
)
def test_asking_for_more_than_the_cluster_has_is_refused(cluster, data, tmp_path, asked, needs):
    study = save(tmp_path, "big.yaml", f"variants: [mote]\n{TINY}")
    job = cluster.tune(study, "--data", data, "--out", tmp_path / "out", *asked)
    assert (job.wait(), f"a trial needs {needs}" in job.output) == (1, True), job.output
    assert "1 node with 3 cores and 1 GPU" in job.output


def test_a_folder_that_only_the_driver_has_is_refused(cluster, data, tmp_path):
    job = cluster.tune(save(tmp_path, "a.yaml", "variants: [mote]"), "--data", data, "--out", f"{SCRATCH}/out")
    assert (job.wait(), f"{SCRATCH}/out: the node at 10.77.0." in job.output) == (1, True), job.output


def test_two_workers_on_two_nodes_see_disjoint_data_and_end_with_equal_weights(cluster, tmp_path):
    """Both have local rank 0. Of the two pictures to train on, one is red and one is blue."""
    for name, bgr in {"train/a": (0, 0, 200), "train/b": (200, 0, 0), "val/c": (0, 0, 200)}.items():
        picture = save(tmp_path, f"data/images/{name}.png", "")
        cv2.imwrite(str(picture), np.full((64, 64, 3), bgr, np.uint8))
        save(tmp_path, f"data/labels/{name}.txt", "0 0.5 0.5 0.3 0.3\n")
    study = save(tmp_path, "pair.yaml", "variants: [singleframe]\nsettings: {loader: whole, clahe_chance: 0}")
    flags = ["--size", 64, "--batch", 8, "--max-steps", 3, "--trial-workers", 2, "--gpus", 1, "--cpus", 1]
    out = tmp_path / "out"
    cluster.tune(study, "--data", tmp_path / "data", "--out", out, *flags, "--device", "cpu", "--no-export").succeeds()

    (record,) = read_records(Place.of(str(out))).values()
    assert (record.state, record.step) == ("finished", 3)
    assert sorted((w.address, w.local_rank, w.gpus) for w in record.workers) == [(BIG, 0, ("0",)), (SMALL, 0, ("0",))]
    assert record.workers[0].weights == record.workers[1].weights != ""
    seen = []
    for name in ("batches.jpg", "batches-1.jpg"):
        blue, _, red = cv2.split(cv2.imread(str(out / "trials/singleframe-0" / name)).astype("int16"))
        seen.append(((red - blue > 150).mean() > 0.01, (blue - red > 150).mean() > 0.01))
    assert sorted(seen) == [(False, True), (True, False)]


def test_asha_stops_a_bad_trial_and_the_winner_is_left_as_a_model(cluster, data, tmp_path):
    """Only one node has two cores, so the trials take turns. The seeded sampler draws the good one first."""
    arms = "variants:\n  bad: {variant: mote}\n  good: {variant: mote, weights: mote}\n"
    search = "search: {trials: 2, checks: 3, space: {learning_rate: {low: 1e-9, high: 1e-8, log: true}}}\n"
    study, out = save(tmp_path, "hunt.yaml", arms + search + TINY), tmp_path / "out"
    flags = ["--max-steps", 6, "--cpus", 2, "--device", "cpu"]
    output = cluster.tune(study, "--data", data, "--out", out, *flags).succeeds()

    records = list(read_records(Place.of(str(out))).values())
    ends = [(record.trial.entry, record.state, record.step) for record in records]
    assert ends == [("good", "finished", 6), ("bad", "stopped", 2)], output
    winner = records[0]
    assert (winner.score("ap") > 0.8, winner.latency_ms > 0) == (True, True)
    summary = json.loads((out / "trials" / winner.trial.name / "run.json").read_text())
    assert Model(out / "winner.onnx").metadata.threshold == summary["threshold"]
    assert 'id="latency"' in (out / "report.html").read_text()


def test_a_study_in_an_object_store_outlasts_a_failing_trial_a_killed_driver_and_a_killed_node(cluster, data, tmp_path):
    endless = [f"endless-{letter}" for letter in "abcd"]
    arms = "  quick: {variant: mote, max_steps: 2}\n  broken: {variant: mote, learning_rate: 1e30}\n"
    arms += "".join(f"  {name}: {{variant: mote, max_steps: 1000000, checkpoint_s: 0}}\n" for name in endless)
    study, out = save(tmp_path, "hardy.yaml", f"variants:\n{arms}{TINY}"), f"{BUCKET}/out"
    cluster.add_store()
    cluster.copy(data, f"{BUCKET}/clips")
    command = [study, "--data", f"{BUCKET}/clips", "--out", out, "--gpus", 0.5, "--device", "cpu", "--metrics", 9464]

    def scraped(name, label):
        families = text_string_to_metric_families(cluster.sealed.get("http://127.0.0.1:9464/metrics"))
        return {s.labels[label]: s.value for family in families for s in family.samples if s.name == name}

    def step(name):
        return scraped("motewatch_training_step", "trial").get(f"{name}-0", 0)

    def three_running():
        names = [name for name in endless if step(name)]
        return len(names) >= 3 and names

    def stored(name):
        return Record.model_validate_json(cluster.read(f"{out}/trials/{name}-0/trial.json"))

    # Two halves of a GPU fit on the big node, for all its three cores, and the small one has a core for only one.
    driver = cluster.tune(*command)
    running = driver.until(three_running)
    counts = {state: count for state, count in scraped("motewatch_study_trials", "state").items() if count}
    assert counts == {"finished": 1, "failed": 1, "running": 3, "waiting": 1}
    assert scraped("motewatch_training_loss", "term")
    assert list(scraped("motewatch_training_validation_ap", "domain")) == ["own"]
    places = Counter((worker.address, worker.gpus) for name in running for worker in stored(name).workers)
    assert places == {(BIG, ("0",)): 2, (SMALL, ("0",)): 1}
    assert "broken-0 failed: the loss became infinite" in driver.output
    one = running[0]
    reached, quick = step(one), stored("quick")
    driver.kill()

    driver = cluster.tune(*command, "--only", f"quick,{one}")
    driver.until(lambda: f"{one}-0 goes on" in driver.output)
    resumed = stored(one)
    assert resumed.resumed_step >= reached
    driver.until(lambda: step(one) > resumed.resumed_step)
    reached = step(one)
    cluster.nodes[resumed.workers[0].address].kill()
    driver.until(lambda: driver.output.count(f"{one}-0 goes on") >= 2)
    moved = stored(one)
    assert (moved.resumed_step >= reached, moved.workers[0].address != resumed.workers[0].address) == (True, True)
    driver.until(lambda: step(one) > moved.resumed_step)
    driver.kill(signal.SIGTERM)

    assert ("The same command goes on from here" in driver.output, stored("quick")) == (True, quick)
    rows = {row["trial"]: row for row in csv.DictReader(cluster.read(f"{out}/results.csv").splitlines())}
    assert (rows["quick-0"]["state"], int(rows[f"{one}-0"]["steps"]) > reached) == ("finished", True)
