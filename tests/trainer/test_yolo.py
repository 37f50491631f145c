import json
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice

import numpy as np
import pytest
import torch
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from motewatch_edge.detection.detector import Detector
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.spec import StackSpec
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.models.ultralytics import DetectionModel
from motewatch_trainer.models.yolo import Yolo
from motewatch_trainer.models.yolo_transfer import FIRST_LAYER, spread
from motewatch_trainer.samples.crops import label_table
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.run import preview, train
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.validation import InTraining
from motewatch_trainer.training.variants import VARIANTS
from motewatch_trainer.training.weights import Weights, read_weights
from tests.rig.datasets import labelled
from tests.rig.processes import MOTEWATCH, Process, eventually, motewatch
from tests.rig.scoring import tally

PAPER = {
    "t-yolo": (3, 15, "balanced"),
    "crop-mosaic": (3, 15, "crops"),
    "manyframe": (11, 15, "balanced"),
    "no-mosaic": (3, 15, "whole"),
    "color-t-yolo": (9, 15, "balanced"),
    "no-bbox-clip": (3, 0, "balanced"),
    "singleframe": (3, 15, "balanced"),
    "default-yolo": (3, 0, "stock"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory, clip):
    return labelled(tmp_path_factory.mktemp("data"), clip)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A file as Ultralytics saves it, and its network, whose norms have seen a picture."""
    torch.manual_seed(0)
    network, path = DetectionModel("yolov8n.yaml", verbose=False), tmp_path_factory.mktemp("stock") / "yolov8n.pt"
    for norm in network.modules():
        norm.momentum = 1.0
    network.train()(torch.rand(2, 3, 96, 96))
    torch.save({"model": network.half(), "ema": None}, path)
    return path, network.float().eval()


def plan(name="t-yolo", **given):
    return Plan.make(
        VARIANTS[name], TrainSettings(**{"out": ".", "size": 64, "batch": 2, "max_steps": 1, "workers": 0} | given)
    )


def test_the_network_learns_to_find_objects_from_nothing():
    made = plan(max_steps=90)
    frames, truth = zip(*fair_day("sky", (64, 64), 3, [(-1, 6)]).play(4, fps=4), strict=True)
    planes = torch.tensor(np.array([stack.planes for stack in Stacker(made.blueprint.stack).run(frames)]))
    labels = torch.tensor(np.array([label_table(one.grown(), 1) for one in truth]))
    learner = Learner(network := made.network(), made.settings)
    assert list(learner.fit(network.loss, cycle([(planes, labels)])))[-1] == 90
    found = list(Detector(InTraining(learner.average, made.blueprint), conf=0.01).run(frames))
    assert tally(found, truth).average_precision() > 0.95
    for result, one in zip(found, truth, strict=True):
        assert result.detections.xyxy[0] == pytest.approx(one.grown().xyxy[0].clip(0, 64), abs=2)


@pytest.mark.parametrize("name", PAPER)
def test_each_variant_is_the_papers_takes_a_step_and_draws_its_batch(name, data, tmp_path):
    made = plan(name, data=data, out=tmp_path)
    settings, spec = made.settings, made.blueprint.stack
    assert (len(spec.plane_names), settings.min_box_px, settings.loader) == PAPER[name]
    learner = Learner(network := made.network(), settings)
    list(learner.fit(network.loss, made.family.batches(made.mix, spec, settings, made.device, 0)))
    assert learner.losses()["class"] > 0
    frames = islice(open_recording(data / "one.mp4"), 2)
    assert len(list(Detector(InTraining(learner.average, made.blueprint)).run(frames))) == 2
    assert preview(VARIANTS[name], settings).stat().st_size > 1000


def test_the_list_names_every_variant():
    names = [line.split()[0] for line in motewatch("train", "--list").stdout.splitlines()]
    assert names == ["mote", *PAPER, "moonnet", "yolc", "yolc-moonnet"]


def test_our_decoding_gives_the_boxes_of_the_stock_head():
    torch.manual_seed(0)
    network, planes = Yolo("n", 3, 2, stride_4=True), torch.randint(256, (1, 3, 96, 128), dtype=torch.uint8)
    for norm in network.modules():
        norm.momentum = 1.0
    for branch in network.stock.model[-1].cv3:
        branch[-1].bias.data[:] = -3
    with torch.no_grad():
        network.stock(torch.cat([planes, planes.flip(3), planes.flip(2)]) / 255)
        (x, y, width, height, *scores) = network.eval().stock(planes / 255)[0][0]
        ours, best = network(*planes.split(1, dim=1)), torch.stack(scores).max(0)
    theirs = torch.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2, *best], dim=1)
    assert (network.strides, ours[0, 4]) == ([4, 8, 16, 32], best.values.max())
    assert 10 < len(ours) < len(theirs)
    assert torch.cdist(ours, theirs, p=1).amin(1).max() < 0.01


def test_an_ignored_box_excuses_detections_and_a_small_one_is_not_widened():
    torch.manual_seed(0)
    network, planes = Yolo("n", 3, 1), torch.randint(256, (2, 3, 64, 64), dtype=torch.uint8)

    def loss(side, kind):
        return network.loss(planes, torch.tensor([[[32.0, 32, side, side, kind, 0]]] * 2))

    assert loss(64, Kind.IGNORED)["class"] == 0 < loss(30, Kind.REGION)["class"] < loss(0, 0)["class"]
    assert loss(3, Kind.LOOSE)["box"] == 0 < loss(15, Kind.LOOSE)["box"]  # No anchor lies within 3 px of there.


@pytest.mark.parametrize("name", ["t-yolo", "manyframe", "color-t-yolo"])
def test_stock_weights_answer_a_still_grey_picture_alike_at_any_number_of_planes(name, stock):
    path, theirs = stock
    ours, grey = plan(name, weights=str(path)).network().eval(), torch.rand(1, 1, 64, 64)
    planes = ours.get_parameter(FIRST_LAYER).shape[1]
    assert torch.allclose(
        ours.stock(grey.repeat(1, planes, 1, 1))[0][:, :4], theirs(grey.repeat(1, 3, 1, 1))[0][:, :4], atol=0.01
    )


def test_spreading_keeps_colours_and_times_apart():
    one, three = StackSpec(offsets_s=(0,), colour="rgb"), StackSpec(offsets_s=(-0.5, 0, 0.5))
    kernel, nine = torch.tensor([3.0, 6, 9]).reshape(1, 3, 1, 1), three.model_copy(update={"colour": "rgb"})
    assert spread(kernel, one, nine).flatten().tolist() == pytest.approx([1, 2, 3] * 3)
    assert spread(kernel, three, nine).flatten().tolist() == pytest.approx([1, 1, 1, 2, 2, 2, 3, 3, 3])


def test_our_own_weights_carry_over_to_another_head_and_give_their_scale(tmp_path):
    first = plan(scale="s")
    Weights(first.blueprint, before := first.network().state_dict()).save(tmp_path / "best.safetensors")
    second = plan("manyframe", weights=str(tmp_path), stride_4=True, past_only=True, seed=1)
    after = second.network().state_dict()
    assert (second.blueprint.scale, second.blueprint.stack.offsets_s[::5]) == ("s", (-1, -0.5, 0))
    for old, new in (("9.cv1", "9.cv1"), ("21.cv1", "27.cv1"), ("22.cv2.0.1", "28.cv2.1.1")):
        assert torch.equal(before[f"stock.model.{old}.conv.weight"], after[f"stock.model.{new}.conv.weight"])
    for name, given in (("t-yolo", {"scale": "n"}), ("mote", {})):
        with pytest.raises(TrainingError, match="are for t-yolo at scale s"):
            plan(name, weights=str(tmp_path), **given).network()


def test_weights_by_name_are_fetched_once_and_any_that_cannot_be_had_are_an_error(stock, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (stock[0].parent / "yolov8m.pt").write_text("<html>Sign in</html>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=stock[0].parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        fetch = partial(plan, weights_url=f"http://127.0.0.1:{server.server_port}")
        try:
            fetch(weights="yolov8n")
            for name, complaint in (("yolov8s", "not found"), ("yolov8m", "not a weights file"), ("v9", "no such")):
                with pytest.raises(TrainingError, match=complaint):
                    fetch(weights=name)
        finally:
            server.shutdown()
    assert torch.equal(fetch(weights="yolov8n.pt").network().get_parameter(FIRST_LAYER), stock[1].model[0].conv.weight)
    with pytest.raises(TrainingError, match=r"cannot fetch yolov8s.pt: .*refused"):
        fetch(weights="yolov8s")


def test_a_weights_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "a.pt")
    with pytest.raises(TrainingError, match="holds more than a network"):
        plan(weights=str(tmp_path / "a.pt"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "given", "complaint"),
    [
        ("t-yolo", {"size": 80}, "multiple of 32"),
        ("t-yolo", {"offsets_s": (0, 2)}, "offsets_s.1"),
        ("t-yolo", {"offsets_s": (-1, 0.5)}, "must include 0"),
        ("t-yolo", {"exact_boxes": True}, "exact_boxes is a setting of the mote"),
        ("mote", {"stride_4": True}, "stride_4 is a setting of the yolo"),
        ("t-yolo", {}, "labelled objects alone"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, given, complaint, tmp_path):
    with pytest.raises(TrainingError, match=complaint):
        preview(VARIANTS[name], TrainSettings(out=tmp_path, **given))


def test_a_killed_run_resumes_and_its_model_runs_in_detect_and_on_the_agent(data, tmp_path, redis, aggregator):
    out = tmp_path / "run"
    command = ["train", "color-t-yolo", "--data", data, "--out", out, "--size", 96, "--max-steps", 220]
    env = {"MOTEWATCH_VALIDATIONS": "2", "MOTEWATCH_WORKERS": "0"}
    with Process([*MOTEWATCH, *command], tmp_path / "log", env=env | {"MOTEWATCH_CHECKPOINT_S": "1"}):
        eventually((out / "last.safetensors").exists, 120)
    with pytest.raises(TrainingError, match="holds a run whose variant is color-t-yolo"):
        train(VARIANTS["t-yolo"], TrainSettings(out=out, data=data))
    step = int(read_weights(out / "last.safetensors").resume["progress"][0])
    resumed = motewatch(*command, **env)
    assert (resumed.returncode, f"Resuming from step {step}." in resumed.stderr) == (0, True), resumed.stderr

    summary, model = json.loads((out / "run.json").read_text()), Model(out / "model.onnx")
    assert (summary["steps"], summary["validation_sites"], summary["ap"]["own"] > 0.9) == (220, ["two"], True)
    assert model.metadata.threshold == summary["threshold"] == read_weights(out).blueprint.threshold
    logged = EventAccumulator(str(out / "tensorboard")).Reload()
    assert [point.step for point in logged.Scalars("validation_ap/own")] == [110, 220]
    assert logged.Scalars("loss/class")[-1].step == 220
    with safe_open(out / "best.safetensors", "pt") as best:
        assert best.metadata()["format_version"] == "1"

    lines = motewatch("detect", data / "two.mp4", "--model", model.path).stdout.splitlines()
    assert (len(lines), sum('"track_id"' in line for line in lines) > 40) == (120, True)
    flags = "--site", "yard", "--redis", redis.url, "--state", tmp_path / "state", "--model", model.path
    assert motewatch("agent", data / "two.mp4", *flags).returncode == 0
    assert {event["model_id"] for event in aggregator.items("events")} == {model.id}
