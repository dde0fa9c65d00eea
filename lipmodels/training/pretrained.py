"""The run that fine-tuning starts from."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.registry import MODELS
from lipmodels.recipes import Recipe
from lipmodels.recipes.settings import TRAINING_AIDS, model_settings
from lipmodels.results import RunError, reading, weights_digest, weights_file
from lipmodels.runs import CLIPS_FILE, Run, RunClips, load_tensors
from lipmodels.training.optimisers import FRONT_END, front_end

logger = logging.getLogger(__name__)

_FRONT_END_SETTINGS = (
    *("stem_kernel", "stem_pool", "stem_channels", "stem_activation"),
    *("trunk_widths", "trunk_depths", "activation", "norm_eps"),
)


class Pretrained:
    """A run to start from. If `model` is another with the same trunk, only the stem and trunk are
    taken over."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self.folder = folder
        self.run = Run.read(folder)
        self.digest = weights_digest(folder)
        self.model = model or self.run.model
        theirs, ours = self.run.config, MODELS.get(self.model)
        self._is_same_model = self.model == self.run.model or (theirs is None and ours is None)
        if not (self._is_same_model or (theirs and ours and theirs.trunk == ours.trunk)):
            raise RunError(
                f"{folder} holds {self.run.model}, not {model}, and their trunks differ. Leave "
                "out --model, or start from another run."
            )

    def _takes_all(self, recipe: Recipe) -> bool:
        """Whether every layer is taken over. An imported network may have a paper's name and yet
        another kind of TCN."""
        if self.run.imported and recipe.as_published and "tcn" in self.run.recipe.model_changes:
            return False
        return self._is_same_model

    def inherited_by(self, recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
        """`recipe` with this run's model settings and normalisation, except for those in
        `given`."""
        if self._takes_all(recipe):
            changes = self.run.recipe.model_changes
        else:
            theirs = model_settings(self.run.model_settings)
            changes = recipe.model_changes | {name: theirs[name] for name in _FRONT_END_SETTINGS}
        normalisation = given.get("normalisation", self.run.normalisation.kind)
        if recipe.as_published and self.run.config:
            published = asdict(MODELS[self.model]) | recipe.model_changes
            changes = changes | {name: published[name] for name in TRAINING_AIDS}
            normalisation = recipe.normalisation
        changes = changes | model_settings(given)
        return replace(recipe, normalisation=normalisation, model_changes=changes)

    def config_for(self, recipe: Recipe) -> ModelConfig | None:
        """The configuration that the recipe's model settings are applied to."""
        return self.run.config if self._takes_all(recipe) else MODELS[self.model]

    def describe(self, run: Run) -> None:
        taken = "all layers" if self._takes_all(run.recipe) else "the stem and trunk"
        logger.info("It takes %s, and their settings, from %s.", taken, self.folder)
        theirs, ours = (
            (own.normalisation.kind, own.model_settings.get("feature_norm", False))
            for own in (self.run, run)
        )
        if theirs[0] != ours[0] or (self._takes_all(run.recipe) and theirs[1] != ours[1]):
            logger.warning(
                "Those weights learnt with normalisation=%s and feature_norm=%s, and must adapt "
                "to this run's %s and %s.",
                *(*theirs, *ours),
            )
        if run.terms:
            logger.warning("%s", run.terms)

    def learnt(self) -> set[str]:
        """The footprints of its training clips. There are none if the folder lacks `clips.json`."""
        return RunClips.read(self.folder).learnt if (self.folder / CLIPS_FILE).exists() else set()

    def load_into(self, model: nn.Module, run: Run, by_class: set[str]) -> None:
        """The tensors named in `by_class` have a row for each word, and keep only the rows of
        words that both runs know."""
        with reading(path := weights_file(self.folder)):
            theirs = load_tensors(path)[0]
        ours = model.state_dict()
        rows = {label: row for row, label in enumerate(self.run.labels)}
        new_rows = [row for row, label in enumerate(run.labels) if label in rows]
        old_rows = [rows[run.labels[row]] for row in new_rows]
        for name in self._shared(ours, theirs, run):
            old, new = theirs[name], ours[name]
            if name in by_class and old.shape == (len(rows), *new.shape[1:]):
                new[new_rows] = old[old_rows]
            elif old.shape == new.shape:
                new.copy_(old)
            elif self._differ_in_boundaries(old, new, run):
                channels = min(old.shape[1], new.shape[1])
                new.zero_()[:, :channels] = old[:, :channels]
            else:
                raise self._misfit(name)
        if run.recipe.freeze and not front_end(model):
            raise RunError(f"--freeze needs layers named {' or '.join(FRONT_END)} in {run.model}.")

    def _shared(
        self, ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor], run: Run
    ) -> list[str]:
        """The tensors to take over. It raises if only one of the networks has a required one."""
        names = sorted({*ours, *theirs})
        if not self._takes_all(run.recipe):  # One of the two may have CBAM and the other not.
            names = [name for name in names if name.startswith(FRONT_END) and name in ours]
            if run.recipe.freeze and not set(names) <= set(theirs):
                raise RunError(
                    f"{self.folder} has no weights for a part of {run.model}'s trunk, which "
                    "--freeze would leave random. Leave out --freeze."
                )
        for name in names:
            optional = not self._takes_all(run.recipe) or name.startswith("feature_norm.")
            if not optional and not (name in ours and name in theirs):
                raise self._misfit(name)
        return [name for name in names if name in ours and name in theirs]

    def _differ_in_boundaries(self, old: Tensor, new: Tensor, run: Run) -> bool:
        """The boundary channel is the last input of the TCN's first convolutions."""
        added = run.word_boundaries - self.run.word_boundaries
        return new.ndim == old.ndim == 3 and new.shape == (
            len(old),
            old.shape[1] + added,
            old.shape[2],
        )

    def _misfit(self, name: str) -> RunError:
        return RunError(
            f"The weights of {self.folder} do not fit these model settings: {name} differs. "
            "With --init, change only settings such as dropout."
        )
