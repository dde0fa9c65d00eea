"""The networks are the papers'."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

import lipmodels
from lipdata.errors import LipdataError
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.cost import cost
from lipmodels.nets.folding import fold_for_inference
from lipmodels.nets.layers import Block
from lipmodels.nets.registry import MODELS, model_config

NAMED = {
    "compact": (416_378, 0.0794),
    "effnetv2-t": (8_188_318, 1.4376),
    "effnetv2-m": (12_914_508, 5.0774),
    "effnetv2-l": (14_706_470, 5.8430),
    "resnet18-mstcn": (36_374_516, 9.8874),
    "shufflenet-0.5-lrw": (2_905_748, 0.7781),
    "resnet18-dctcn": (52_548_532, 10.2302),
    "resnet18-dctcn-boundary": (52_549_044, 10.2302),
    "shufflenet-1.0": (3_693_160, 1.6889),
    "shufflenet-0.5": (2_781_348, 0.8620),
    "shufflenet-0.5-cbam": (2_912_518, 0.8697),
    "mobilenetv2": (4_927_316, 1.4148),
    "resnet18": (13_092_820, 14.6861),
}
POOL, SMALL_STEM = {"stem_pool": True}, {"stem_kernel": [3, 3, 3]}
TCN_S, NO_TRANSFORMER = {"tcn_width": 386}, {"transformer": False}
TABULATED_L = {"trunk_widths": [24, 48, 64, 128, 120, 208], "trunk_depths": [2, 4, 4, 6, 6, 10]}
VARIANTS = [
    ("effnetv2-l", TABULATED_L, 15_812_400, 10.5611),
    ("effnetv2-t", POOL, 8_188_318, 0.6435),
    ("effnetv2-t", SMALL_STEM, 8_187_166, 1.3729),
    ("effnetv2-t", SMALL_STEM | POOL, 8_187_166, 0.5788),
    ("effnetv2-t", NO_TRANSFORMER, 7_496_350, 1.4170),
    ("effnetv2-t", TCN_S, 6_655_864, 1.3943),
    ("effnetv2-t", TCN_S | NO_TRANSFORMER, 5_963_896, 1.3737),
    ("effnetv2-t", {"transformer_heads": 1}, 8_188_318, 1.4376),
    ("shufflenet-0.5-lrw", POOL, 2_905_748, 0.3315),
    ("shufflenet-0.5-lrw", SMALL_STEM, 2_904_596, 0.7134),
    ("shufflenet-0.5-lrw", SMALL_STEM | POOL, 2_904_596, 0.2668),
]
AIDS = {"identity_start": True, "feature_norm": True, "stochastic_depth": 0.2}
WITHOUT_BOUNDARIES = [name for name, config in MODELS.items() if not config.word_boundaries]
RESIDUAL = ("effnetv2-t", "shufflenet-0.5-cbam", "mobilenetv2", "resnet18-mstcn")
ONE_OF_EACH_KIND = (*RESIDUAL, "compact")


@cache
def settled(name):
    """With real batch statistics. Without them, a trunk passes on almost nothing."""
    torch.manual_seed(0)
    model = lipmodels.create(name, 5)
    torch.optim.swa_utils.update_bn([torch.randn(4, 1, 6, 40, 40)], model)
    return model.eval().requires_grad_(False)


def assert_same(logits, expected):
    torch.testing.assert_close(logits, expected, atol=1e-4 * expected.abs().max().item(), rtol=0)


def test_the_command_lists_the_exact_counts(cli):
    listed = cli("models", "--json")
    assert {m["name"]: (m["parameters"], round(m["macs"] / 1e9, 4)) for m in listed} == NAMED


def test_the_manual_has_those_counts_and_every_setting():
    manual = (Path(__file__).parents[1] / "docs/models.md").read_text(encoding="utf-8")
    for *_, parameters, billions in (*NAMED.values(), *VARIANTS):
        assert f"| {parameters:,} | {billions:.4f} |" in manual
    assert all(f"`{setting}`" in manual for setting in asdict(MODELS["resnet18"]))


def test_the_command_takes_a_variant_and_times_it(cli):
    asked = "models", "effnetv2-t", "--set", "stem_kernel=[3,3]", "--set", "stem_pool=true"
    assert cli(*asked).stdout.split()[-2:] == ["8,187,166", "0.5788"]
    [model] = cli(*asked, "--classes", 20, "--size", 112, "--frames", 3, "--latency", "--json")
    assert model["parameters"] == 8_187_166 - 480 * 464
    assert (model["size"], model["frames"]) == (112, 3)
    assert model["latency"] > 0


@pytest.mark.parametrize(("name", "changes", "parameters", "billions"), VARIANTS)
def test_the_variants_counts(name, changes, parameters, billions):
    counted = cost(model_config(name, **changes), 500, 88)
    assert (counted.parameters, round(counted.macs / 1e9, 4)) == (parameters, billions)


@pytest.mark.parametrize("name", MODELS)
def test_a_configuration_survives_json(name):
    config = model_config(name, **AIDS)
    assert ModelConfig(**json.loads(json.dumps(asdict(config)))) == config


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("efnetv2-t", {}, "Did you mean effnetv2-t"),
        ("effnetv2-t", {"stem_pol": True}, "Did you mean stem_pool"),
        ("effnetv2-t", {"stem_pool": "no"}, "stem_pool must be true or false"),
        ("effnetv2-t", {"stem_kernel": [4, 5]}, "both odd"),
        ("effnetv2-t", {"stem_kernel": [3, 5, 7]}, "stem_kernel must"),
        ("effnetv2-t", {"stem_kernel": 3}, "stem_kernel must"),
        ("effnetv2-t", {"transformer_heads": 5}, "a divisor of 384"),
        ("effnetv2-t", {"transformer_heads": 0}, "from 1 to"),
        ("effnetv2-t", {"dropout": float("nan")}, "less than 1"),
        ("effnetv2-t", {"norm_momentum": 0}, "more than 0"),
        ("effnetv2-t", {"tcn": "casual"}, "one of centred"),
        ("effnetv2-t", {"trunk_widths": [8, 16]}, "6 numbers"),
        ("effnetv2-t", {"trunk_widths": [1] * 6}, "whole numbers from 4"),
        ("resnet18", {"trunk_depths": [1] * 6}, "except for an EfficientNet"),
        ("resnet18-dctcn", {"tcn_growth": 8}, "a multiple of 3"),
        ("resnet18-mstcn", {"tcn_width": 256}, "a multiple of 3"),
    ],
)
def test_a_wrong_setting_is_explained(name, changes, message):
    with pytest.raises(LipdataError, match=message):
        lipmodels.create(name, 2, **changes)


@pytest.mark.parametrize("name", ["effnetv2-t", "shufflenet-0.5", "resnet18-mstcn"])
def test_the_stem_is_the_papers_3d_one(name):
    config, stem = MODELS[name], settled(name).stem
    convolution, norm = stem.layers[:2]
    clips, weight = torch.randn(2, 7, 24, 24), convolution.weight[:, None]
    padding = [side // 2 for side in weight.shape[2:]]
    maps = functional.conv3d(clips[:, None], weight, None, (1, 2, 2), padding)
    maps = functional.batch_norm(maps, norm.running_mean, norm.running_var, eps=config.norm_eps)
    maps = functional.leaky_relu(maps, 0.25 if config.activation == "prelu" else 0)
    if config.stem_pool:
        maps = functional.max_pool3d(maps, (1, 3, 3), (1, 2, 2), (0, 1, 1))
    assert_same(stem(clips), maps.transpose(1, 2).flatten(0, 1))


@pytest.mark.parametrize("name", WITHOUT_BOUNDARIES)
def test_any_size_and_length_and_padding_does_not_change_the_logits(name):
    model = settled(name)
    assert model(torch.randn(1, 1, 1, 112, 112)).shape == (1, 5)
    clips = torch.randn(2, 1, 6, 88, 88)
    alone = torch.cat([model(clips[:1, :, :3]), model(clips[1:])])
    assert_same(model(clips, torch.tensor([3, 6])), alone)
    with pytest.raises(AssertionError):
        assert_same(model(clips[:1]), alone[:1])


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_folding_keeps_the_logits(name):
    model, clips = settled(name), torch.randn(2, 1, 20, 40, 40)
    folded = lipmodels.create(name, 5).eval()
    folded.load_state_dict(model.state_dict())
    fold_for_inference(folded)
    assert not any(isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d) for m in folded.modules())
    assert_same(folded(clips), model(clips))


@pytest.mark.parametrize("name", WITHOUT_BOUNDARIES)
def test_every_parameter_gets_a_gradient_and_the_aids_add_none(name):
    """DistributedDataParallel fails on a parameter that is left out."""
    model = lipmodels.create(name, 5, **AIDS)
    model(torch.randn(2, 1, 4, 32, 32), torch.tensor([3, 4])).square().sum().backward()
    gradients = {key: parameter.grad for key, parameter in model.named_parameters()}
    assert [key for key, grad in gradients.items() if grad is None] == []
    assert sum(map(torch.numel, gradients.values())) == sum(
        map(torch.numel, settled(name).parameters())
    )


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_a_step_never_reads_a_value(name):
    """Meta tensors have none, so a step that would make a GPU wait for the host fails here."""
    with torch.device("meta"):
        model = lipmodels.create(name, 5, **AIDS)
        logits = model(torch.empty(2, 1, 4, 88, 88), torch.empty(2, dtype=torch.long))
    assert logits.shape == (2, 5)


@pytest.mark.parametrize("name", ["effnetv2-t", "shufflenet-1.0"])
def test_the_forms_for_a_gpu_give_the_same_logits(name, monkeypatch):
    model, clips = settled(name), torch.randn(2, 1, 3, 40, 40)
    expected = model(clips)
    monkeypatch.setattr("lipmodels.nets.layers.trains_on_gpu", lambda *_: True)
    monkeypatch.delattr(functional, "channel_shuffle")
    assert_same(model(clips), expected)


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_mixed_precision(name):
    model, clips = settled(name), torch.randn(1, 1, 3, 40, 40)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(clips, torch.tensor([2]))
    assert logits.dtype == torch.bfloat16
    assert logits.isfinite().all()


@pytest.mark.parametrize(("name", "number"), [*zip(RESIDUAL, (2, 1, 2, 0), strict=True)])
def test_with_identity_start_a_block_passes_its_input_on(name, number):
    model = lipmodels.create(name, 2, identity_start=True).eval()
    maps = model.trunk[:number](model.stem(torch.randn(1, 2, 32, 32))).abs()
    expected = functional.channel_shuffle(maps, 2) if "shufflenet" in name else maps
    assert_same(model.trunk[number](maps), expected)


def test_stochastic_depth_rises_through_the_trunk_and_is_unbiased():
    torch.manual_seed(0)
    model = lipmodels.create("effnetv2-t", 2, stochastic_depth=0.2)
    blocks = [layer for layer in model.trunk if isinstance(layer, Block)]
    assert [block.survival for block in blocks] == pytest.approx(
        torch.linspace(1, 0.8, 21).tolist()
    )
    last, maps = blocks[-1], torch.ones(4000, 1, 1, 1)
    last.branch = nn.Identity()
    assert last(maps).unique().tolist() == [1, 2.25]
    assert last(maps).mean() == pytest.approx(2, abs=0.03)
    assert last.eval()(maps).unique().tolist() == [2]


def test_batch_norms_take_their_settings():
    model = lipmodels.create("effnetv2-t", 2, norm_momentum=0.01, feature_norm=True)
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
    assert {(type(norm), norm.eps, norm.momentum) for norm in norms} == {
        (nn.BatchNorm2d, 1e-3, 0.01),
        (nn.BatchNorm1d, 1e-5, 0.01),
    }
