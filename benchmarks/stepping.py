"""The step that `lipdata train` takes, on its own."""

from itertools import count

from lipmodels.distributed import Ranks
from lipmodels.inputs import Normalisation
from lipmodels.nets.registry import build, model_config
from lipmodels.recipes import load_recipe
from lipmodels.runs import Run
from lipmodels.training import Job
from lipmodels.training.learner import Learner
from lipmodels.training.sampling import Pass


def learner_for(data, model, recipe_name, device, compiled=False):
    """A run, and a function that trains it on one batch."""
    recipe = load_recipe(recipe_name, model)
    config = model_config(model, **recipe.model_changes)
    normalisation = Normalisation.of(recipe.normalisation, data)
    run = Run(model, config, data.labels, data.crop, normalisation, recipe, "", "")
    learner = Learner(
        build(config, len(data.labels)),
        run,
        Job(compile=compiled, keep_freed_memory=True),
        Ranks(device),
    )
    numbers = count()

    def step(batch):
        clips = len(batch.classes)
        learner.step(next(numbers), [Pass(None, clips, 1 / clips)], iter([batch]), 1e-4)

    return run, step
