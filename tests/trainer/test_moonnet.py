import json

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from motewatch_edge.detection.geometry import area, shared_area, turned
from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.frame import Frame
from motewatch_trainer.datasets.labels import Kind
from motewatch_trainer.errors import DataError, TrainingError
from motewatch_trainer.models import ultralytics
from motewatch_trainer.models.attention import Cbam, SqueezeExcitation
from motewatch_trainer.models.yolo import Yolo
from motewatch_trainer.models.yolo_suppression import overlapping
from motewatch_trainer.samples.reservoir import Reservoir
from motewatch_trainer.training.export import ExportSettings, export_checkpoint
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.pretrained import open_weights
from motewatch_trainer.training.run import preview, train
from motewatch_trainer.training.settings import DESIGNS, TrainSettings
from motewatch_trainer.training.validation import InTraining
from motewatch_trainer.training.variants import VARIANTS
from motewatch_trainer.training.weights import Weights, read_weights
from tests.rig.datasets import picture, save
from tests.rig.yolo import yolo

SHAPES = {"van": ((36, 14), (240, 240, 240)), "boat": ((30, 10), (20, 20, 230))}


@pytest.fixture(scope="module")
def aerial(tmp_path_factory):
    """In DOTA's format: pictures of 96 by 80 px, each with a van and a boat at any angle."""
    folder, rng = tmp_path_factory.mktemp("aerial"), np.random.default_rng(0)
    for at in range(8):
        image, rows = rng.integers(60, 80, (80, 96, 3), np.uint8), []
        for x, (name, (size_wh, colour)) in zip(rng.permutation([24, 72]), SHAPES.items(), strict=True):
            centre_xy, half_wh = np.array([x, rng.uniform(24, 56)]), np.divide(size_wh, 2)
            (corners,) = turned(np.hstack([centre_xy - half_wh, centre_xy + half_wh])[None], rng.uniform(-30, 120, 1))
            cv2.fillConvexPoly(image, np.rint((corners - 0.5) * 16).astype(np.int32), colour, cv2.LINE_AA, 4)
            rows.append(" ".join([*map(str, corners.ravel()), name, "0\n"]))
        for split in ("train", "val"):
            save(folder, f"{split}/labelTxt/{split}{at}.txt", "".join(rows))
            cv2.imwrite(str(save(folder, f"{split}/images/{split}{at}.png", "")), image)
    return folder


@pytest.fixture(scope="module")
def visdrone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visdrone")
    rows = "10,10,20,10,1,4,0,0,\n40,10,6,14,1,1,0,0\n60,0,40,20,0,0,0,0\n70,5,6,6,1,4,0,0\n10,40,20,20,1,11,0,0\n"
    for split in ("train", "val", "test-dev"):
        save(folder, f"VisDrone2019-DET-{split}/annotations/{split}.txt", rows)
        picture(folder, f"VisDrone2019-DET-{split}/images/{split}.jpg", (128, 64))
    return folder


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """YOLOv8n-obb as Ultralytics saves it, with weights that give some hundreds of boxes, and a picture for it."""
    torch.manual_seed(0)
    folder, network = tmp_path_factory.mktemp("stock"), ultralytics.DetectionModel("yolov8n-obb.yaml", 3, 3, False)
    image = cv2.resize(np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8), (256, 192))
    head = network.model[-1]
    for norm in network.modules():
        norm.momentum = 1.0
    for boxes, classes, angles in zip(head.cv2, head.cv3, head.cv4, strict=True):
        boxes[-1].bias.data[:], classes[-1].bias.data[:] = -0.3 * torch.arange(16).repeat(4), -3
        angles[-1].weight.data *= 5
    network.train()(torch.tensor(cv2.dnn.blobFromImages([image, image[::-1]], 1 / 255, swapRB=True)))
    network.names = dict(enumerate(["plane", "ship", "tank"]))
    torch.save({"model": network.half(), "train_args": {"imgsz": 256, "task": "obb"}}, folder / "yolov8n-obb.pt")
    return folder / "yolov8n-obb.pt", image


def settings(**given):
    return TrainSettings(**{"out": ".", "size": 64, "batch": 2, "max_steps": 1, "workers": 0} | given)


def plan(name="moonnet", **given):
    return Plan.make(VARIANTS[name], settings(**given))


def first_batch(made):
    return next(made.family.batches(made.mix, made.blueprint.stack, made.settings, made.device, 0))


def detect(model, image):
    return model.detect(next(Stacker(model.metadata.stack).run([Frame.from_array(image, 0)])))


def test_moonnet_is_design_3_with_the_papers_final_settings_and_oriented_when_the_data_is(aerial, visdrone):
    made = Plan.make(VARIANTS["moonnet"], TrainSettings(out=".", data=aerial))
    own, blueprint = made.settings, made.blueprint
    assert (blueprint.attention, blueprint.gate, blueprint.output) == (DESIGNS[3], "sigmoid", "oriented")
    assert (own.size, own.batch, own.max_steps, own.augmentation) == (928, 4, 150 * 8 / 4, "default")
    assert (own.optimiser, own.learning_rate, own.final_rate, own.weight_decay) == ("adamw", 0.01, 0.01, 5e-4)
    assert (sorted(blueprint.classes), blueprint.tiling.tile_px, blueprint.tiling.input_px) == (
        ["boat", "van"],
        96,
        928,
    )
    assert plan(data=aerial, max_steps=5000).settings.max_steps == 5000
    for given in ({"data": visdrone}, {"data": aerial, "boxes": "upright"}, {"data": [aerial, visdrone]}):
        assert plan(**given).blueprint.output == "boxes"


def test_pictures_too_large_to_scale_are_cut_into_tiles(tmp_path):
    save(tmp_path, "labelTxt/a.txt", "10 10 50 10 50 30 10 30 ship 0\n")
    picture(tmp_path, "images/a.png", (3000, 200))
    tiling = plan(data=tmp_path).blueprint.tiling
    assert (tiling.tile_px, tiling.overlap_px) == (1024, 200)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("moonnet", {"attention": "none", "augmentation": "none"}),
        ("moonnet", {"attention": 1, "gate": "tanh", "augmentation": "geometric"}),
        ("moonnet", {"attention": 2, "augmentation": "colour", "boxes": "upright"}),
        ("moonnet", {"attention": 4, "stride_4": True}),
        ("moonnet", {"attention": 5, "gate": "tanh", "loader": "balanced"}),
        ("t-yolo", {"attention": 6, "boxes": "oriented", "augmentation": "geometric"}),
        ("t-yolo", {"attention": 3}),
    ],
)
def test_each_design_is_built_and_a_step_reaches_every_module(name, given, aerial, tmp_path):
    made = plan(name, data=aerial, out=tmp_path, **given)
    network, kinds = made.network(), {SqueezeExcitation: "se", Cbam: "cbam"}
    assert tuple(kinds[type(module)] for module in network.attention.values()) == DESIGNS.get(given["attention"], ())
    assert {network.stock.model[int(at)].conv.stride for at in network.attention} <= {(2, 2)}
    terms = network.loss(*first_batch(made))
    sum(terms.values()).backward()
    assert ("angle" in terms) == (made.blueprint.output == "oriented")
    assert all(module.channel[-1].bias.grad.abs().sum() > 0 for module in network.attention.values())
    assert preview(VARIANTS[name], settings(data=aerial, out=tmp_path, **given)).stat().st_size > 1000


def test_visdrone_keeps_its_classes_blackens_its_regions_and_ignores_others(visdrone):
    made = plan(data=visdrone, size=128, augmentation="none")
    (planes, _), (labels, _) = first_batch(made)
    assert made.blueprint.classes == ("pedestrian", "car")
    assert [clip.media.stem for clip in (*made.mix.clips, *made.mix.validation)] == ["train", "val"]
    assert labels[:, 4].tolist() == [Kind.LOOSE, Kind.LOOSE, Kind.REGION, Kind.IGNORED, Kind.IGNORED]
    assert labels[:2].tolist() == [[20, 15, 20, 10, Kind.LOOSE, 1], [43, 17, 6, 14, Kind.LOOSE, 0]]
    assert (planes[:, :20, 60:100].max(), (planes == 0).sum()) == (0, 3 * 800)


@pytest.mark.parametrize("room", [8, 3])
def test_every_still_is_drawn_and_those_that_fit_in_memory_are_decoded_once(room, aerial):
    made, rng = plan(data=aerial), np.random.default_rng(0)
    reservoir = Reservoir(made.mix.clips, made.blueprint.stack, room * 96 * 80 * 3, draws=4, head_start=1, size_px=96)
    drawn = [reservoir.draw(rng) for _ in range(200)]
    assert len({sample.labels.corners.tobytes() for sample in drawn}) == 8
    assert (len(set(drawn)) == 8) == (room == 8)


def test_a_tiny_box_gets_anchors_and_an_ignored_one_excuses_only_what_it_covers():
    torch.manual_seed(0)
    network, planes = Yolo("n", 3, 1, oriented=True, stock_rules=True), torch.randint(256, (2, 3, 64, 64))

    def loss(width, height, kind, radians=0.0):
        return network.loss(planes, torch.tensor([[[32.0, 32, width, height, kind, 0, radians]]] * 2))

    assert loss(4, 3, Kind.LOOSE)["box"] > 0
    assert loss(64, 64, Kind.IGNORED)["class"] == 0 < loss(64, 64, Kind.IGNORED, 0.8)["class"]


@pytest.mark.parametrize("most", [0.5, 0.7])
@pytest.mark.parametrize("columns", [4, 5])
def test_measuring_only_neighbours_suppresses_what_measuring_every_pair_would(columns, most):
    from ultralytics.utils.metrics import bbox_iou, probiou  # Only once our own import has put it offline.

    torch.manual_seed(0)
    boxes = torch.cat([torch.rand(700, 2) * 90, 3 + torch.rand(700, 2) ** 2 * 60, torch.rand(700, 1) * 3], 1)[
        :, :columns
    ]
    class_id, measure = torch.randint(2, (700,)), probiou if columns == 5 else bbox_iou
    overlaps = measure(boxes.repeat_interleave(700, 0), boxes.repeat(700, 1)).reshape(700, 700)
    expected = ((overlaps > most) & (class_id[:, None] == class_id)).tril(-1).any(1)
    assert 10 < expected.sum() < 690
    assert torch.equal(overlapping(boxes, class_id, most), expected)


def test_the_same_weights_give_the_boxes_of_ultralytics_own_predictor(stock, tmp_path):
    path, image = stock
    weights = open_weights(path)
    metadata = weights.blueprint
    assert (metadata.classes, metadata.output, metadata.tiling.input_px) == (("plane", "ship", "tank"), "oriented", 256)
    model, peer = InTraining(weights.network(), metadata), yolo(str(path), tmp_path)
    for shown in (image, cv2.resize(image, (400, 300))):
        theirs, ours = peer.predict(shown, conf=0.02, max_det=5000)[0].obb, detect(model, shown)
        ours, corners = ours[ours.score > 0.02], theirs.xyxyxyxy.numpy()
        assert 100 < len(ours) == len(theirs) < 900  # Of 1,008 anchors.
        shared = shared_area(ours.corners[:, None], corners)
        iou = shared / (area(ours.corners)[:, None] + area(corners) - shared)
        assert iou.max(axis=1).min() > 0.995
        assert ours.score == pytest.approx(theirs.conf.numpy()[iou.argmax(axis=1)], abs=1e-3)
        assert ours.class_id.tolist() == theirs.cls[iou.argmax(axis=1)].tolist()


def test_pretrained_oriented_weights_load_and_one_plus_tanh_leaves_them_as_they_were(stock, aerial):
    path, image = stock
    plain, gated = (
        plan(weights=str(path), data=aerial, **given) for given in ({"attention": "none"}, {"gate": "tanh"})
    )
    theirs = ultralytics.torch_safe_load(str(path))[0]["model"].float()
    first, second = (made.network().eval() for made in (plain, gated))
    for name in ("0.conv", "22.cv4.2.2", "22.cv3.0.1.conv"):
        assert torch.equal(
            second.stock.get_parameter(f"model.{name}.weight"), theirs.get_parameter(f"model.{name}.weight")
        )
    planes = torch.tensor(image).permute(2, 0, 1)[None]
    assert all(map(torch.equal, first._features(planes), second._features(planes), strict=True))


def test_a_run_goes_on_with_the_attention_of_the_weights_that_it_starts_from(aerial, tmp_path):
    first = plan(data=aerial, attention=5, gate="tanh")
    Weights(first.blueprint, first.network().state_dict()).save(tmp_path / "best.safetensors")
    assert plan(data=aerial, weights=str(tmp_path)).blueprint == first.blueprint


def test_weights_from_before_there_was_attention_still_open(tmp_path):
    stack = {"offsets_s": [-0.5, 0, 0.5], "colour": "grey", "memory_s": None, "size_multiple": 32}
    blueprint = {"format_version": 1, "name": "t-yolo", "stack": stack, "classes": ["object"], "output": "boxes"}
    blueprint |= {"threshold": 0.25, "family": "yolo", "scale": "n", "stride_4": False}
    state = ultralytics.DetectionModel("yolov8n.yaml", 3, 1, False).state_dict(prefix="stock.")
    save_file(state, tmp_path / "best.safetensors", {"format_version": "1", "blueprint": json.dumps(blueprint)})
    network = read_weights(tmp_path).network()
    assert (network.oriented, network.stock_rules, len(network.attention)) == (False, False, 0)


def test_it_learns_classes_and_angles_from_nothing_and_its_file_scores_the_same(aerial, tmp_path):
    given = {"augmentation": "none", "size": 96, "batch": 4, "max_steps": 150, "learning_rate": 0.003, "validations": 1}
    summary = train(VARIANTS["moonnet"], settings(data=aerial, out=tmp_path, **given))
    scores = summary["standard"]["all"]
    assert (scores["oriented"], scores["ap50"] > 0.95, scores["ap75"] > 0.6) == (True, True, True), scores
    assert summary["ap"] == {"all": scores["ap50"]}
    made, model = plan(data=aerial, **given), Model(tmp_path / "model.onnx")
    in_training = InTraining(read_weights(tmp_path / "best.safetensors").network(), made.blueprint)
    assert made.validation(100).scores(in_training) == pytest.approx(summary["ap"], abs=0.01)

    image = cv2.imread(str(aerial / "val/images/val0.png"))
    found = detect(model, image)
    assert set(found.class_id[found.score >= model.metadata.threshold / 2]) == {0, 1}


@pytest.mark.parametrize(
    ("name", "given", "complaint"),
    [
        ("moonnet", {"attention": "se,cbam"}, "names 2 modules, but the backbone has 5"),
        ("moonnet", {"boxes": "oriented"}, "has no oriented box"),
        ("moonnet", {"augmentation": "colour", "loader": "crops"}, "needs the loader stock"),
        ("mote", {"attention": 3}, "attention is a setting of the yolo"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, given, complaint, visdrone):
    with pytest.raises((TrainingError, DataError), match=complaint):
        plan(name, data=visdrone, **given)


def test_export_refuses_a_missing_file_and_what_the_model_cannot_do(tmp_path):
    with pytest.raises(TrainingError, match="no such file"):
        export_checkpoint(ExportSettings(checkpoint=tmp_path / "absent.pt", out=tmp_path / "a.onnx"))
    made = plan("t-yolo")
    Weights(made.blueprint, {}).save(tmp_path / "best.safetensors")
    for given, complaint in (({"size": 640}, "give both --size and --tile-px"), ({"zoom_crops": 0}, "does not zoom")):
        with pytest.raises(TrainingError, match=complaint):
            export_checkpoint(ExportSettings(checkpoint=tmp_path, out=tmp_path / "a.onnx", **given))
