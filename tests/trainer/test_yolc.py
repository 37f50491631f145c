import json
import math
import os
import socket
import sys

import cv2
import huggingface_hub.constants
import numpy as np
import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torchvision.ops import box_iou, deform_conv2d

from motewatch_edge.detection.model import Model
from motewatch_edge.detection.zoom import Zoom
from motewatch_trainer.augment.clusters import ClusterLoader, cluster_crops
from motewatch_trainer.augment.sample import Sample
from motewatch_trainer.datasets.labels import Kind, Labels
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.models.yolc.heads import BoxHead, HeatHead, Neck, deformable
from motewatch_trainer.models.yolc.hrnet import ARCHITECTURES, hrnet
from motewatch_trainer.models.yolc.loss import focal, gwd, yolc_loss
from motewatch_trainer.models.yolc.network import Peaks, Yolc
from motewatch_trainer.models.yolc.targets import excused, radius_px, target_heat
from motewatch_trainer.training.export import ExportSettings, export_checkpoint
from motewatch_trainer.training.hrnet_weights import scale_of
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.run import train
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import VARIANTS
from motewatch_trainer.training.weights import read_weights
from tests.rig.datasets import save
from tests.rig.processes import motewatch

SEEDS = st.integers(0, 2**32)
CLASSES, SIZES_WH, LEVELS = ("van", "hut"), ((20, 12), (12, 20)), (230, 20)


def scene(seed):
    """A 512x320 picture with a crowd of twelve and a stray at its top left. Returns it, the boxes and their classes."""
    rng = np.random.default_rng(seed)
    picture = rng.integers(105, 125, (320, 512), np.uint8)
    cells = [(1, 1), *((column, row) for column in range(8, 12) for row in range(4, 7))]
    class_id = np.arange(len(cells)) % 2
    low_xy = np.array(cells) * 32 + rng.integers(2, 11, (len(cells), 2))
    xyxy = np.hstack([low_xy, low_xy + np.array(SIZES_WH)[class_id]])
    for (left, top, right, bottom), kind in zip(xyxy, class_id, strict=True):
        picture[top:bottom, left:right] = LEVELS[kind]
    return picture, xyxy, class_id


def sample(seed):
    picture, xyxy, class_id = scene(seed)
    return Sample([picture] * 3, Labels(xyxy * 1.0, np.full(len(xyxy), Kind.EXACT), class_id, class_id))


def table(*rows):
    return torch.tensor([rows], dtype=torch.float32)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed, split in enumerate(["train"] * 4 + ["val"]):
        picture, xyxy, class_id = scene(seed)
        cv2.imwrite(str(save(folder, f"{split}/images/{seed}.png", "")), picture)
        rows = (
            f"{a} {b} {c} {b} {c} {d} {a} {d} {CLASSES[k]} 0\n" for (a, b, c, d), k in zip(xyxy, class_id, strict=True)
        )
        save(folder, f"{split}/labelTxt/{seed}.txt", "".join(rows))
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, data):
    out = tmp_path_factory.mktemp("run")
    quick = {"optimiser": "adamw", "learning_rate": 0.006, "warm_up_steps": 10, "validations": 1, "workers": 0}
    train(
        VARIANTS["yolc-moonnet"], TrainSettings(out=out, data=data, scale="n", size=64, batch=6, max_steps=200, **quick)
    )
    return out


def plan(data, variant="yolc", **settings):
    return Plan.make(VARIANTS[variant], TrainSettings(out=data / "unused", data=data, **settings))


def test_the_deformable_step_is_torchvisions():
    torch.manual_seed(0)
    features, kernel, offsets_yx = torch.randn(2, 5, 7, 9), torch.randn(4, 5, 3, 3), 3 * torch.randn(2, 18, 7, 9)
    cells_yx, taps_yx = torch.cartesian_prod(torch.arange(7), torch.arange(9)), torch.ones(3, 3).nonzero() - 1
    points_yx = cells_yx[:, None] + 0.5 + taps_yx + offsets_yx.flatten(2).mT.unflatten(2, (9, 2))
    theirs = deform_conv2d(features, offsets_yx, kernel, padding=1).flatten(2).mT
    torch.testing.assert_close(deformable(features, points_yx.flip(-1), kernel), theirs, atol=1e-4, rtol=0)


def test_the_final_box_does_not_train_the_coarse_one():
    torch.manual_seed(0)
    head = BoxHead(8, 8)
    torch.nn.init.normal_(head.kernel)
    head(torch.randn(2, 8, 9, 9), torch.full((2, 1, 2), 4.0))[1].sum().backward()
    assert head.coarse.weight.grad is None
    assert head.points.weight.grad.any()


def test_the_neck_and_the_heat_head_equal_the_papers_slower_forms():
    torch.manual_seed(0)
    neck, head = Neck([2, 3, 4, 5], 6), HeatHead(6, 3)
    branches = [torch.randn(2, 2 + level, 16 >> level, 24 >> level) for level in range(4)]
    joined = torch.cat([F.interpolate(branch, (16, 24), mode="bilinear") for branch in branches], dim=1)
    features = neck.blend(F.conv2d(joined, torch.cat([share.weight for share in neck.shares], dim=1)))
    torch.testing.assert_close(neck(branches), features)
    for weights in head.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    for training in (True, False):
        doubled = head.train(training).second(head.first(head.narrow(features)))
        grouped = F.conv2d(doubled, head.weight[..., None, None], head.bias, groups=3)
        assert grouped.shape == (2, 3, 64, 96)
        torch.testing.assert_close(head(features), grouped)


@given(st.floats(1, 500), st.floats(1, 500))
def test_the_radius_is_the_furthest_that_keeps_the_overlap(width, height):
    def least_overlap(by):
        moves = torch.tensor([[by, by, by, by], [by, by, -by, -by], [-by, -by, by, by]])
        box = torch.tensor([[0, 0, width, height]])
        return box_iou(box, box + moves).min() if 2 * by < min(width, height) else 0

    radius = radius_px(torch.tensor([width, height])).item()
    assert least_overlap(radius) > 0.299
    assert least_overlap(radius + 1) < 0.301


@given(SEEDS)
def test_target_heat_is_the_highest_gaussian_of_each_class(seed):
    torch.manual_seed(seed)
    kinds_and_classes = torch.stack([torch.randint(5, (2, 6)), torch.randint(3, (2, 6))], dim=-1)
    labels = torch.cat([torch.rand(2, 6, 4) * torch.tensor([40, 30, 60, 60]), kinds_and_classes], dim=-1)
    expected, (y, x) = np.zeros((2, 3, 30, 40), np.float32), np.mgrid[:30, :40]
    for planes, rows in zip(expected, labels, strict=True):
        for row in rows[(rows[:, 4] == Kind.EXACT) | (rows[:, 4] == Kind.LOOSE)]:
            radius, dx, dy = radius_px(row[2:4]).item(), x - int(row[0]), y - int(row[1])
            bell = np.exp(-(dx**2 + dy**2) * 18 / (2 * radius + 1) ** 2) * (np.maximum(abs(dx), abs(dy)) <= radius)
            planes[int(row[5])] = np.maximum(planes[int(row[5])], bell)
    np.testing.assert_allclose(target_heat(labels, 3, (40, 30)), expected, atol=1e-6)


def test_losses_on_known_values():
    box = torch.tensor([10.0, 10, 4, 2])
    assert gwd(box, box) == 0
    assert gwd(box + torch.tensor([3, 0, 0, 4]), box) == pytest.approx(1 - 1 / (1 + math.log(6)))
    target, half = torch.tensor([1, 0.5, 0, 0]), math.log(2) / 4
    assert focal(torch.zeros(4), target, torch.tensor([True, False, False, True])) == pytest.approx(half * (2 + 0.5**4))


def test_only_ignored_boxes_and_regions_are_excused():
    labels = torch.cat([table([5, 4, 4, 2, kind, 0], [20, 10, 4, 4, Kind.EXACT, 0]) for kind in (3, 4, 1, 0)])
    mask = excused(labels, (32, 16))
    assert mask.sum((1, 2, 3)).tolist() == [24, 24, 0, 0]
    assert mask[:2, 0, 2:6, 2:8].all()


def test_a_batch_with_no_objects_trains_every_weight_finitely():
    network = Yolc("n", 2, ("se", "cbam", "se", "cbam"))
    terms = yolc_loss(network, torch.randint(255, (2, 3, 64, 64), dtype=torch.uint8), torch.zeros(2, 1, 6))
    sum(terms.values()).backward()
    assert terms["gwd"] == terms["l1"] == 0
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


def test_peaks_are_local_maxima_of_the_blurred_heat():
    heat = torch.zeros(1, 2, 32, 64)
    heat[0, 1, 20, 49:52], heat[0, 0, 3, 7] = torch.tensor([0.6, 0.5, 0.6]), 0.5
    score, class_id, pixel_xy = Peaks(2)(heat)
    assert (class_id[score > 0].tolist(), pixel_xy[score > 0].tolist()) == ([1, 0], [[50, 20], [7, 3]])
    assert score[1] == pytest.approx(0.5 * 0.2042, abs=1e-4)


def test_training_zooms_in_on_the_crowd_and_not_on_the_stray():
    (crop,) = cluster_crops(sample(0), Zoom())
    assert crop.size_wh == (154, 116)
    assert crop.labels.counted.sum() == 12
    assert not cluster_crops(Sample(sample(0).planes, Labels.from_rows()), Zoom())


@pytest.mark.parametrize(("crops", "enlarged"), [(1, 0.5), (0, 0)])
def test_labels_follow_their_objects_and_half_of_the_pictures_are_enlarged(crops, enlarged):
    source = sample(0)
    planes, truth = ClusterLoader(256, Zoom(crops=crops), 0.5).batch(np.random.default_rng(0), lambda: source, 300)
    assert planes.shape == (300, 3, 160, 256)
    for picture, labels in zip(planes, truth, strict=True):
        whole = labels[labels.counted]
        for (left, top, right, bottom), class_id in zip(np.rint(whole.xyxy).astype(int), whole.class_id, strict=True):
            inner = picture[0, top + 2 : bottom - 2, left + 2 : right - 2]
            assert (inner < 40 if class_id else inner > 170).all()
    longest = [labels.size_wh.max() for labels in truth if labels.counted.any()]
    assert np.mean(np.greater(longest, 24.5)) == pytest.approx(enlarged, abs=0.1)


def test_the_variants_are_the_papers(data):
    plain, attended = plan(data), plan(data, "yolc-moonnet")
    assert (plain.blueprint.attention, plain.blueprint.zoom, plain.blueprint.tiling) == ((), Zoom(), None)
    assert (attended.blueprint.attention, attended.blueprint.gate) == (("se", "cbam", "se", "cbam"), "tanh")
    assert plan(data, "yolc-moonnet", attention=3).blueprint.attention == ("se", "se", "cbam", "cbam")
    with torch.device("meta"):
        network = plain.family.build(plain.blueprint)
    assert [share.weight.shape[:2] for share in network.neck.shares] == [(384, 48), (384, 96), (384, 192), (384, 384)]
    assert scale_of("x", network.backbone.state_dict()) == "x"


@pytest.mark.parametrize(("gate", "same"), [("tanh", True), ("sigmoid", False)])
def test_with_tanh_a_fresh_network_is_the_plain_one(data, gate, same):
    planes = torch.randint(255, (2, 3, 64, 64), dtype=torch.uint8)
    plain, attended = (plan(data, name, scale="n", gate=gate).network() for name in ("yolc", "yolc-moonnet"))
    assert torch.equal(plain.features(planes), attended.features(planes)) is same


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 80}, "multiple of 32"),
        ({"attention": "se,se,se,se,se"}, "has 4 stages"),
        ({"stride_4": True}, "yolc has no such"),
        ({"weights": "hrnet_w64"}, "scales n to x are hrnet_w18_small,"),
        ({"weights": "hrnet_w18.pth"}, "no such weights"),
    ],
)
def test_settings_that_do_not_suit_are_refused(data, settings, message):
    with pytest.raises(TrainingError, match=message):
        plan(data, **settings)


def test_nothing_is_fetched_unless_asked_for(data, monkeypatch):
    calls = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *call, **_: calls.append(call) or [])
    plan(data, scale="n").network()
    assert not calls


@pytest.mark.parametrize("scale", "sml")
def test_weights_tell_their_scale(scale):
    with torch.device("meta"):
        assert scale_of("some", hrnet(ARCHITECTURES[scale]).state_dict()) == scale


def test_the_backbone_starts_from_hrnets_weights_by_file_or_name(data, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TrainingError, match=r"cannot fetch hrnet_w18_small\.ms_in1k: .* Give --weights a file"):
        plan(data, weights="hrnet_w18_small.ms_in1k")

    state = hrnet("hrnet_w18_small").state_dict() | {"classifier.weight": torch.ones(1000, 2048)}
    cached = save(tmp_path, "models--timm--hrnet_w18_small.ms_in1k/refs/main", "a" * 40).parents[1]
    save_file(state, file := save(cached, f"snapshots/{'a' * 40}/model.safetensors", ""))
    torch.save(state, tmp_path / "hrnet.pth")
    for weights in (file, tmp_path / "hrnet.pth", "hrnet_w18_small.ms_in1k"):
        network = plan(data, "yolc-moonnet", weights=str(weights)).network()
        assert torch.equal(network.backbone.conv2.weight, state["conv2.weight"])
    with pytest.raises(TrainingError, match="at scale n, and do not fit yolc at scale s"):
        plan(data, weights=str(file), scale="s").network()
    for wrong in (b"", b"<html>", file.read_bytes()[:999]):
        (tmp_path / "hrnet.pth").write_bytes(wrong)
        with pytest.raises(TrainingError, match="not HRNet weights"):
            plan(data, weights=str(tmp_path / "hrnet.pth"))


@pytest.mark.parametrize("size_wh", [(32, 32), (512, 320), (96, 288)])
def test_the_export_agrees_with_torch_at_any_size(run, size_wh):
    plane = np.ascontiguousarray(np.roll(scene(9)[0], (-128, -256), (0, 1))[: size_wh[1], : size_wh[0]])
    with torch.no_grad():
        rows, heat = read_weights(run / "best.safetensors").network()(*[torch.tensor(plane)[None, None]] * 3)
    exported_rows, exported_heat = Model(run / "model.onnx").outputs([plane] * 3)
    np.testing.assert_allclose(exported_heat, heat, atol=1e-4)
    assert (count := (rows[:, 4] > 0.1).sum())
    assert (torch.cdist(rows[:count].double(), torch.tensor(exported_rows).double()).amin(1) < 0.01).all()


def test_it_learns_and_the_edge_zooms_without_torch(run, tmp_path):
    picture, xyxy, class_id = scene(9)
    cv2.imwrite(str(tmp_path / "new.png"), picture)
    for name in ("torch", "timm"):
        save(tmp_path, f"absent/{name}.py", "raise ImportError")
    export_checkpoint(ExportSettings(checkpoint=run / "best.safetensors", out=tmp_path / "once.onnx", zoom_crops=0))
    path, scores = os.pathsep.join([str(tmp_path / "absent"), *sys.path]), []
    for model in (run / "model.onnx", tmp_path / "once.onnx"):
        done = motewatch(
            "detect", tmp_path / "new.png", "--model", model, "--format", "jsonl", "--conf", 0.02, PYTHONPATH=path
        )
        assert done.returncode == 0, done.stderr
        found = json.loads(done.stdout)["detections"][: len(xyxy)]
        overlap, nearest = box_iou(torch.tensor(xyxy), torch.tensor([one["xyxy"] for one in found])).max(1)
        assert overlap.min() > 0.5
        assert [found[at]["class"] for at in nearest] == [CLASSES[at] for at in class_id]
        scores.append(np.array([found[at]["score"] for at in nearest]))
    changed = scores[0] != scores[1]
    assert not changed[0]
    assert changed[1:].sum() >= 10
