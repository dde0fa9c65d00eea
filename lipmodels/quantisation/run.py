"""Quantising on a run's training clips, and measuring the cost on clips that it never learnt."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from lipdata.arrays import Floats, Pixels
from lipdata.disk.locations import is_remote, located
from lipdata.errors import DatasetError, LipdataError
from lipdata.progress import progress_bar
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import is_dataset
from lipmodels.boundaries import masks, word_spans
from lipmodels.calibration.files import read_stored
from lipmodels.crops import require_fitting_crop, with_margin
from lipmodels.deployment.card import Card, Engine, named_inputs
from lipmodels.deployment.onnx_engine import OnnxEngine
from lipmodels.evaluation.clip_selection import evenly, run_sides, under_split
from lipmodels.quantisation.graph import float_parts, quantise
from lipmodels.results import read_evaluations
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)

_RANGE_CLIPS, _SCORED_CLIPS = 48, 2000
_GREATEST_LOSS = 0.01


@dataclass(frozen=True)
class Quantisation:
    clips: int
    """How many clips were scored. The run did not train on them."""
    float_accuracy: float
    accuracy: float
    agreement: float
    """The share of those clips for which both give the same word."""

    def __str__(self) -> str:
        return (
            f"On {self.clips} clips that the run did not train on, accuracy is {self.accuracy:.1%} "
            f"in int8 and {self.float_accuracy:.1%} in float, and the two agree on "
            f"{self.agreement:.1%}."
        )


class Quantiser:
    def __init__(self, folder: Path, card: Card, dataset: str | Path | Dataset | None) -> None:
        """Finds the clips, so that a wrong `dataset` is refused before any slow work."""
        run, self._card = Run.read(folder), card
        data = under_split(_dataset_of(folder) if dataset is None else dataset, run, None)
        require_fitting_crop(data, run.crop, folder, strict=False)
        train, _, unseen = run_sides(data, run, RunClips.read(folder))
        if not (train and unseen):
            raise DatasetError(
                f"--int8 needs clips that {folder} trained on, and others of its words, but "
                f"{data.path} lacks one kind. Name the dataset that trained it with --dataset. "
                "For imported weights, name one with their words and with a split."
            )
        self._train, self._unseen = evenly(train, _RANGE_CLIPS), evenly(unseen, _SCORED_CLIPS)

    def write(self, graph: onnx.ModelProto, reference: Engine, path: Path) -> Quantisation:
        """Write the fastest 8-bit form of `graph` that loses under a point against `reference`."""
        expected, labels = self._words(reference), self._card.labels
        truth = np.array([labels.index(label) for label in self._unseen.column("label")])
        for in_float in float_parts(graph):
            feeds = (named_inputs(*inputs) for inputs in self._inputs(self._train))
            quantise(graph, feeds, in_float, path)
            read = self._words(OnnxEngine(path))
            shares = (
                np.mean(a == b) for a, b in ((expected, truth), (read, truth), (read, expected))
            )
            result = Quantisation(len(truth), *map(float, shares))
            if round(result.float_accuracy - result.accuracy, 9) < _GREATEST_LOSS:
                return result
            logger.info("%s That loses too much.", result)
        lost = round((result.float_accuracy - result.accuracy) * result.clips)
        raise LipdataError(
            f"{self._card.model} loses a point or more in int8 ({lost} of {result.clips} clips), "
            f"so no file was written. {result} A loss of one or two clips may be chance: to check "
            "that, add clips of these words to the dataset, or name a larger one that also "
            "holds the training clips with --dataset. Otherwise export without --int8."
        )

    def _words(self, engine: Engine) -> Numbers:
        words = []
        with progress_bar(len(self._unseen), "Scoring", "clip", transient=True) as bar:
            for inputs in self._inputs(self._unseen):
                words.append(engine.outputs(*inputs)[0].argmax())
                bar.update()
        return np.array(words)

    def _inputs(self, data: Dataset) -> Iterator[tuple[Pixels, Floats | None]]:
        spans = word_spans(data)
        for position, length in enumerate(data.column("length")):
            frames = with_margin(data.frames(position)[:length], self._card.crop)[None]
            yield frames, masks(spans[[position]], length) if self._card.word_boundaries else None


def _dataset_of(folder: Path) -> str:
    """Where the run was calibrated, or else where it was evaluated."""
    stored = read_stored(folder)
    places = [stored.dataset] if stored else [one.dataset for one in read_evaluations(folder)]
    for place in places:
        # Only the user may name an address to contact, and a run may come from anyone.
        if not is_remote(located(place)) and is_dataset(located(place)):
            return place
    raise DatasetError(
        f"--int8 needs the clips that trained {folder}, and they were not found on this machine. "
        "Name their dataset with --dataset."
    )
