"""The networks are the papers'."""

import pytest
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import lipmodels
from lipmodels.nets.registry import MODELS

PUBLISHED = {
    "effnetv2-t": (500, 88, 8_188_318, 1.4376),
    "shufflenet-0.5-cbam": (20, 112, 2_912_518, 0.8697),
}


@pytest.mark.parametrize("name", MODELS)
def test_parameters_and_multiply_accumulates(name):
    classes, side, parameters, billions = PUBLISHED[name]
    model = lipmodels.create(name, num_classes=classes)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        assert model(torch.randn(1, 1, 29, side, side)).shape == (1, classes)
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    assert round(counter.get_total_flops() / 2e9, 4) == billions


@pytest.mark.parametrize("name", MODELS)
def test_the_stem_is_a_3d_convolution(name):
    stem = lipmodels.create(name, 2).stem
    convolution, stem.layers = stem.layers[0], stem.layers[:1]
    clips, weight = torch.randn(2, 7, 24, 24), convolution.weight[:, None]
    expected = functional.conv3d(
        clips[:, None], weight, None, (1, 2, 2), [side // 2 for side in weight.shape[2:]]
    )
    torch.testing.assert_close(stem(clips), expected.transpose(1, 2).flatten(0, 1))


@pytest.mark.parametrize("name", MODELS)
def test_padding_does_not_change_the_logits(name):
    torch.manual_seed(0)
    model, clips = lipmodels.create(name, 5), torch.randn(2, 1, 20, 88, 88)
    for _ in range(30):  # until batch norm has real statistics, the trunk passes on almost nothing
        with torch.no_grad():
            model(clips[:, :, :4])
    model.eval()
    alone = model(clips[:1, :, :12])
    torch.testing.assert_close(
        model(clips, torch.tensor([12, 20]))[:1], alone, atol=1e-5, rtol=1e-4
    )
    assert not torch.allclose(model(clips)[:1], alone, atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_every_parameter_learns(name):
    model = lipmodels.create(name, 5)
    model(torch.randn(2, 1, 5, 88, 88)).square().sum().backward()
    assert [key for key, parameter in model.named_parameters() if parameter.grad is None] == []
