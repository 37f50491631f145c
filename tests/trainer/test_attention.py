import pytest
import torch
from pydantic import ValidationError

from motewatch_trainer.models.attention import attention
from motewatch_trainer.training.settings import TrainSettings


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(2, 32, 9, 11)


@pytest.mark.parametrize("kind", ["se", "cbam"])
def test_with_one_plus_tanh_a_fresh_module_is_exactly_the_identity(kind, features):
    assert torch.equal(attention(kind, 32, "tanh")(features), features)
    assert (attention(kind, 32, "sigmoid")(features).abs() < features.abs()).all()


@pytest.mark.parametrize("gate", ["sigmoid", "tanh"])
@pytest.mark.parametrize("kind", ["se", "cbam"])
def test_every_layer_learns_even_with_one_hidden_unit(kind, gate, features):
    for _ in range(8):
        module, given = attention(kind, 16, gate), torch.nn.functional.silu(features[:, :16])
        before = [weights.clone() for weights in module.parameters()]
        optimiser = torch.optim.SGD(module.parameters(), 0.1)
        for _ in range(2):
            module(given).square().mean().backward()
            optimiser.step()
        assert not any(map(torch.equal, before, module.parameters(), strict=True))


@pytest.mark.parametrize(("gate", "opened"), [("sigmoid", torch.sigmoid), ("tanh", lambda z: 1 + z.tanh())])
def test_the_modules_follow_their_papers_equations(gate, opened, features):
    se, cbam = attention("se", 32, gate), attention("cbam", 32, gate)
    for weights in (*se.parameters(), *cbam.parameters()):
        weights.data.normal_(std=0.3)

    def perceptron(module, pooled):
        first, first_bias, last, last_bias = (weights.squeeze() for weights in module.channel.parameters())
        return ((pooled @ first.T + first_bias).relu() @ last.T + last_bias)[..., None, None]

    means, peaks = features.flatten(2).mean(2), features.flatten(2).max(2).values
    assert torch.allclose(se(features), features * opened(perceptron(se, means)), atol=1e-5)
    weighed = features * opened(perceptron(cbam, means) + perceptron(cbam, peaks))
    places = torch.conv2d(torch.stack([weighed.mean(1), weighed.max(1).values], 1), cbam.spatial.weight, padding=3)
    assert torch.allclose(cbam(features), weighed * opened(places), atol=1e-5)


def test_the_hidden_width_is_a_sixteenth_but_no_less_than_is_asked():
    widths = [
        attention("se", n, least_hidden=least).channel[0].out_channels for n, least in ((256, 8), (18, 8), (8, 1))
    ]
    assert widths == [16, 8, 1]


@pytest.mark.parametrize(
    ("given", "read"),
    [("3", 3), (6, 6), ("None", "none"), (None, "none"), ("SE, cbam", ("se", "cbam")), (["se", None], ("se", "none"))],
)
def test_attention_is_read_as_people_write_it(given, read):
    assert TrainSettings(out=".", attention=given).attention == read


@pytest.mark.parametrize("given", [0, 7, True, "", [], "se,eca"])
def test_other_attention_is_refused(given):
    with pytest.raises(ValidationError, match="a design from 1 to 6"):
        TrainSettings(out=".", attention=given)
