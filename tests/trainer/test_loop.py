from itertools import islice, repeat

import pytest
import torch

from motewatch_trainer.training.loop import Learner
from motewatch_trainer.training.settings import TrainSettings


def started(**given):
    torch.manual_seed(0)
    network = torch.nn.Conv2d(2, 2, 3).to(memory_format=torch.channels_last)
    learner = Learner(network, TrainSettings(out=".", max_steps=100, mixed_precision=False, **given))
    batch = torch.randn(2, 2, 3, 3), torch.randn(2, 2, 1, 1)
    return learner, learner.fit(lambda planes, labels: {"l2": (network(planes) - labels).square().sum()}, repeat(batch))


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_each_optimiser_resumes_exactly(optimiser):
    whole, steps = started(optimiser=optimiser)
    list(islice(steps, 9))
    saved = [
        {name: value.clone() for name, value in part.items()} for part in (whole.average.state_dict(), whole.state())
    ]
    list(steps)
    resumed, steps = started(optimiser=optimiser)
    resumed.restore(*saved)
    assert len(list(steps)) == 91
    assert torch.equal(whole.network.weight, resumed.network.weight)


@pytest.mark.parametrize(("schedule", "quarter"), [("linear", 0.775), ("cosine", 0.8682)])
def test_the_rate_falls_to_its_final_share(schedule, quarter):
    learner, _ = started(schedule=schedule, final_rate=0.1, learning_rate=1)
    for learner.step, rate in ((0, 1 / 3), (25, quarter), (100, 0.1)):
        assert learner.rate == pytest.approx(rate, abs=1e-4)
