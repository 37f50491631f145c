import json
import shutil
from functools import partial
from itertools import repeat

import numpy as np
import pytest
import torch

from motewatch_edge.detection.model import Model
from motewatch_edge.stacks.stacker import Stacker
from motewatch_edge.video.recordings import open_recording
from motewatch_trainer.errors import TrainingError
from motewatch_trainer.models.mote import STACK, Mote
from motewatch_trainer.models.mote_loss import mote_loss
from motewatch_trainer.scenes.presets import fair_day
from motewatch_trainer.training.export import check_agreement, export
from motewatch_trainer.training.loop import fit
from motewatch_trainer.training.settings import TrainSettings
from motewatch_trainer.training.variants import NAMED_WEIGHTS
from motewatch_trainer.training.weights import load_weights
from tests.rig.processes import motewatch


def test_the_network_learns_to_find_objects_from_nothing():
    torch.manual_seed(0)
    frames, truth = zip(*fair_day("sky", (64, 64), 3, [(-1, 6)]).play(4, fps=4), strict=True)
    planes = torch.tensor(np.array([stack.planes for stack in Stacker(STACK).run(frames)]))
    labels = torch.tensor(np.array([np.column_stack([one.centre_xy, one.size_wh, one.kind]) for one in truth])).float()
    network, settings = Mote(), TrainSettings(out=".", max_steps=120)
    fit(network, partial(mote_loss, network), repeat((planes, labels)), settings, lambda *_: None)
    for stack, one in zip(planes, truth, strict=True):
        boxes = network.eval()(*stack[:, None, None]).detach().numpy()
        (best,) = boxes[boxes[:, 4] > 0.5]
        assert best[:4] == pytest.approx(one.xyxy[0], abs=1.5)


def test_the_command_trains_validates_on_another_site_and_writes_a_model_that_runs(tmp_path, clip):
    rows = [
        f"{index + 1},-1,{left + 1},{top + 1},{right - left},{bottom - top},1\n"
        for index, labels in enumerate(clip.truth)
        for left, top, right, bottom in labels.xyxy
    ]
    for name in "ab":
        shutil.copy(clip.path, tmp_path / f"{name}.mp4")
        (tmp_path / f"{name}.txt").write_text("".join(rows))
    (tmp_path / "clips.csv").write_text("clip,domain,site\na,own,one\nb,own,two\n")
    command = ("train", "mote", "--data", tmp_path, "--out", tmp_path / "run", "--max-steps", 3, "--weights", "mote")
    result = motewatch(*command, MOTEWATCH_LEARNING_RATE="1e-5")
    assert result.returncode == 0, result.stderr
    assert "1 clips are set aside" in result.stderr
    summary = json.loads((tmp_path / "run/run.json").read_text())
    assert (summary["steps"], summary["ap"]["own"] > 0.8) == (3, True)
    assert len(motewatch("detect", clip.path, "--model", tmp_path / "run/model.onnx").stdout.splitlines()) == 120
    assert "model.onnx exists" in motewatch(*command).stderr


def test_the_shipped_weights_are_those_of_the_shipped_model(model, clip):
    network = Mote().eval()
    load_weights(network, NAMED_WEIGHTS["mote"])
    stack = list(Stacker(STACK).run(open_recording(clip.path)))[50]
    expected = network(*(torch.tensor(plane)[None, None] for plane in stack.planes)).detach().numpy()
    found = model.detect(stack)
    assert np.sort(found.xyxy[found.score > 0.5], axis=0) == pytest.approx(
        np.sort(expected[expected[:, 4] > 0.5, :4], axis=0), abs=0.1
    )


class WrongAtOtherShapes(torch.nn.Module):
    """It remembers the width that it was traced at."""

    def forward(self, *planes):
        width = 256 if torch.compiler.is_exporting() else planes[0].shape[3]
        return sum(plane.float().mean() for plane in planes) * 0 + torch.tensor([[0, 0, width, 9, 0.9, 0]])


def test_no_model_is_written_if_onnx_and_pytorch_disagree(tmp_path, model):
    with pytest.raises(TrainingError, match="differs from the trained one at 400x240"):
        export(WrongAtOtherShapes(), model.metadata, tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(TrainingError, match="differs"):
        check_agreement(Mote().eval(), Model())
