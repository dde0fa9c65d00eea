"""What only a GPU does. It needs neither videos nor the other tests' fixtures."""

import pytest
import torch

from lipdata.settings import CropSettings
from lipmodels.distributed import Ranks
from lipmodels.inputs import Normalisation
from lipmodels.loading import Batch
from lipmodels.nets.registry import build, model_config
from lipmodels.recipes import load_recipe
from lipmodels.runs import Run
from lipmodels.training import Job
from lipmodels.training.learner import Learner
from lipmodels.training.sampling import Pass

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
EVERYTHING = {"variable_length": True, "mixup": 0.4, "time_mask": 2, "blur": 1, "randaugment": 2}


def gradients_by_step(model, settings):
    """Two passes a step, of two shapes, at a rate of zero so that rounding does not build up."""
    recipe, device = load_recipe("default", model, settings), torch.device("cuda")
    config, normalisation = (
        model_config(model, **recipe.model_changes),
        Normalisation("motion", 0, 1),
    )
    run = Run(model, config, ["a", "b"], CropSettings(), normalisation, recipe, "", "")
    torch.manual_seed(0)
    learner = Learner(build(config, 2), run, Job(precision="float32"), Ranks(device))
    for step in range(5):
        words = torch.tensor([[2, 6]] * 4, device=device)
        batches = [
            Batch(
                torch.randint(256, (4, frames, 88, 88), dtype=torch.uint8, device=device),
                None,
                torch.randint(2, (4,), device=device),
                words.clone(),
            )
            for frames in (8, 9)
        ]
        learner.step(
            step, [Pass(None, 4, 1 / 7), Pass(None, 1 + step % 3, 1 / 7)], iter(batches), 0
        )
        yield torch.cat([weight.grad.flatten() for weight in learner.model.parameters()])


@pytest.mark.parametrize(
    ("model", "settings"),
    [("shufflenet-0.5-cbam", {}), ("effnetv2-t", {"stochastic_depth": 0.2, **EVERYTHING})],
)
def test_a_replayed_graph_gives_the_plain_gradients(model, settings, monkeypatch):
    replayed = list(gradients_by_step(model, settings))
    monkeypatch.setattr("lipmodels.training.cuda_graphs._MOST_SHAPES", 0)
    for ours, plain in zip(replayed, gradients_by_step(model, settings), strict=True):
        assert (ours - plain).norm() < 0.01 * plain.norm()
