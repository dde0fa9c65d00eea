"""The run that fine-tuning starts from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lipmodels.nets.model import LipReader
from lipmodels.recipes import Recipe
from lipmodels.recipes.settings import model_settings
from lipmodels.results import RunError, weights_digest
from lipmodels.runs import CLIPS_FILE, Run, RunClips

_CLASSIFIER = "classifier."


class Pretrained:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.run = Run.read(folder)
        self.digest = weights_digest(folder)

    def inherited_by(self, recipe: Recipe, model: str, given: Mapping[str, Any]) -> Recipe:
        """`recipe` with this run's model settings and normalisation, but for those `given`."""
        if model != self.run.model:
            raise RunError(
                f"{self.folder} holds {self.run.model}, not {model}. Leave out --model, or "
                "start from another run."
            )
        normalisation = given.get("normalisation", self.run.normalisation.kind)
        changes = self.run.recipe.model_changes | model_settings(given)
        return replace(recipe, normalisation=normalisation, model_changes=changes)

    def learnt(self) -> set[str]:
        """The footprints of its training clips, unless it was passed on without them."""
        return RunClips.read(self.folder).learnt if (self.folder / CLIPS_FILE).exists() else set()

    def load_into(self, model: LipReader, labels: list[str]) -> None:
        """All but the classifier, which keeps only the rows of words that both runs know."""
        theirs = self.run.trained_model(self.folder, torch.device("cpu")).state_dict()
        ours = model.state_dict()
        for name in sorted(ours | theirs):
            fits = name in ours and name in theirs and ours[name].shape == theirs[name].shape
            if not fits and not name.startswith(_CLASSIFIER):
                raise RunError(
                    f"The weights of {self.folder} do not fit these model settings: {name} "
                    "differs. With --init, change only settings such as dropout."
                )
        rows = {label: row for row, label in enumerate(self.run.labels)}
        new_rows = [row for row, label in enumerate(labels) if label in rows]
        old_rows = [rows[labels[row]] for row in new_rows]
        for name, weight in ours.items():
            if name.startswith(_CLASSIFIER):
                weight[new_rows] = theirs[name][old_rows]
            else:
                weight.copy_(theirs[name])
