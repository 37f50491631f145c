import json
from functools import partial
from itertools import islice, repeat

import numpy as np
import pytest
import torch

from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stack, Stacker
from motewatch_edge.video.frame import Frame
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.datasets.opening import open_dataset
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.models.mote import STACK, Mote
from motewatch_trainer.models.mote_loss import mote_loss
from motewatch_trainer.samples.crops import CROPS_PER_EPISODE, Crops
from motewatch_trainer.samples.episodes import Episodes
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.training.checkpoints import Checkpoints
from motewatch_trainer.training.export import check_agreement, export
from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.plan import Plan
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.validation import Validation
from motewatch_trainer.training.variants import VARIANTS
from motewatch_trainer.training.weights import SHIPPED_WEIGHTS, read_weights
from tests.rig.datasets import labelled
from tests.rig.models import relabelled
from tests.rig.processes import motewatch


def test_the_network_learns_to_find_objects_from_nothing():
    torch.manual_seed(0)
    frames, truth = zip(*fair_day("sky", (64, 64), 3, [(-1, 6)]).play(4, fps=4), strict=True)
    planes = torch.tensor(np.array([stack.planes for stack in Stacker(STACK).run(frames)]))
    labels = torch.tensor(np.array([np.column_stack([one.centre_xy, one.size_wh, one.kind]) for one in truth])).float()
    network, settings = Mote(), TrainSettings(out=".", max_steps=120)
    learner = Learner(network, settings)
    list(learner.fit(partial(mote_loss, network), repeat((planes, labels))))
    for stack, one in zip(planes, truth, strict=True):
        boxes = learner.average(*stack[:, None, None]).detach().numpy()
        (best,) = boxes[boxes[:, 4] > 0.5]
        assert best[:4] == pytest.approx(one.xyxy[0], abs=1.5)


def test_the_command_trains_validates_on_another_site_and_writes_a_model_that_runs(tmp_path, clip):
    labelled(tmp_path, clip)
    command = ("train", "mote", "--data", tmp_path, "--out", tmp_path / "run", "--max-steps", 3, "--weights", "mote")
    result = motewatch(*command, MOTEWATCH_LEARNING_RATE="1e-5")
    assert result.returncode == 0, result.stderr
    assert "Set aside for validation: two." in result.stderr
    summary = json.loads((tmp_path / "run/run.json").read_text())
    assert (summary["steps"], summary["ap"]["own"] > 0.8) == (3, True)
    assert len(motewatch("detect", clip.path, "--model", tmp_path / "run/model.onnx").stdout.splitlines()) == 120
    assert "model.onnx exists" in motewatch(*command).stderr
    motewatch("export", tmp_path / "run/last.safetensors", "--out", tmp_path / "last.onnx", "--threshold", 0.4)
    assert Model(tmp_path / "last.onnx").metadata.threshold == 0.4


def started(out, **given):
    """A learner with its checkpoints, and its steps on one batch of noise."""
    plan = Plan.make(VARIANTS["mote"], TrainSettings(out=out, weights="mote", **given))
    learner = Learner(network := plan.network(), plan.settings)
    batch = torch.randint(256, (2, 8, 32, 32), dtype=torch.uint8), torch.tensor([[[9.0, 9, 4, 4, 1]]] * 2)

    def loss(planes, labels):
        torch.manual_seed(learner.step)
        return mote_loss(network, planes, labels)

    return learner, Checkpoints(plan, learner), learner.fit(loss, repeat(batch))


def test_a_resumed_learner_ends_where_an_unbroken_one_does(tmp_path):
    whole, checkpoints, steps = started(tmp_path, max_steps=30)
    list(islice(steps, 22))
    checkpoints.save_last()
    list(steps)
    resumed, checkpoints, steps = started(tmp_path, max_steps=30)
    checkpoints.resume()
    assert list(steps) == list(range(23, 31))
    for part in ("network", "average"):
        assert all(
            map(torch.equal, *(getattr(one, part).state_dict().values() for one in (whole, resumed)), strict=True)
        )
    assert not torch.equal(whole.average.scan.head.weight, whole.network.scan.head.weight)
    with pytest.raises(TrainingError, match="whose seed is 0, not 1"):
        started(tmp_path, max_steps=30, seed=1)[1].resume()


def test_a_time_budget_ends_the_run_and_epochs_count_labelled_frames(tmp_path, clip):
    learner, _, steps = started(tmp_path, max_minutes=0.005)
    assert (list(steps)[-1] < 12_000, learner.done, learner.elapsed_s >= 0.3) == (True, 1, True)
    settings = TrainSettings(out=".", data=labelled(tmp_path, clip), epochs=3)
    assert Plan.make(VARIANTS["t-yolo"], settings).settings.max_steps == 3 * 120 / 8


def test_the_best_checkpoint_outlasts_a_worse_one(tmp_path):
    learner, checkpoints, _ = started(tmp_path, max_steps=200, validations=2, batch=2)
    learner.step = 100
    good = checkpoints.keep()["generated"]
    learner.step, learner.average.close_look.head[-1].bias[0] = 200, -50
    assert (checkpoints.keep()["generated"] < good, checkpoints.standing.best_step) == (True, 100)
    best, last = (read_weights(tmp_path / f"{name}.safetensors").network() for name in ("best", "last"))
    assert best.close_look.head[-1].bias[0] > last.close_look.head[-1].bias[0] == -50


def test_the_threshold_moves_to_where_validation_finds_the_objects(tmp_path, clip):
    validation = Validation(open_dataset(labelled(tmp_path, clip, "a")).clips, 120, generated=False)
    scores, threshold = validation.scores_and_threshold(Model(relabelled(tmp_path / "a.onnx", threshold=0.99)))
    assert (scores["own"] > 0.9, 0.3 <= threshold <= 0.7) == (True, True)


def test_the_shipped_weights_are_those_of_the_shipped_model(model, clip):
    network = read_weights(SHIPPED_WEIGHTS).network()
    stack = list(Stacker(STACK).run(open_recording(clip.path)))[50]
    expected = network(*(torch.tensor(plane)[None, None] for plane in stack.planes)).detach().numpy()
    found = model.detect(stack)
    assert np.sort(found.xyxy[found.score > 0.5], axis=0) == pytest.approx(
        np.sort(expected[expected[:, 4] > 0.5, :4], axis=0), abs=0.1
    )


def test_mined_crops_have_no_objects_and_hold_what_the_model_fires_on(model):
    planes, labels = Crops(Episodes([], [], 96), STACK, seed=5, miner=model)[2]
    assert (len(planes) < CROPS_PER_EPISODE, labels.any()) == (True, False)
    worst = model.detect(Stack(Frame.from_array(planes[0, 0].numpy(), 0), planes[0].numpy(), 0, False))
    assert worst.score[0] > 0.05


class WrongAtOtherShapes(torch.nn.Module):
    """It remembers the width that it was traced at."""

    def forward(self, *planes):
        width = int(planes[0].shape[3])
        return sum(plane.float().mean() for plane in planes) * 0 + torch.tensor([[0, 0, width, 9, 0.9, 0]])


def test_no_model_is_written_if_onnx_and_pytorch_disagree(tmp_path, model):
    with pytest.raises(TrainingError, match="differs from the trained one at 400x240"):
        export(WrongAtOtherShapes(), model.metadata, tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(TrainingError, match="differs"):
        check_agreement(Mote().eval(), Model())
