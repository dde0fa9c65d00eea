"""What a run has measured: the scores of its epochs, and its evaluations. It needs no torch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec
from safetensors import SafetensorError

from lipdata.disk.files import replacing, sha256, write_json
from lipdata.errors import LipdataError

FORMAT_VERSION = 2
WEIGHTS_FILE = "model.safetensors"
METRICS_FILE = "metrics.jsonl"
EVALUATIONS_FOLDER = "evaluations"

_Record = TypeVar("_Record")


class RunError(LipdataError):
    """A run folder is missing, damaged, or belongs to another experiment."""


@dataclass(frozen=True)
class Epoch:
    epoch: int
    train_loss: float
    train_accuracy: float
    """It is measured on augmented clips, while the weights were changing."""
    validation_loss: float
    validation_accuracy: float
    learning_rate: float
    """The rate at the epoch's last step."""


@dataclass(frozen=True)
class Group:
    """The clips of one word or one speaker."""

    name: str
    clips: int
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    word: str
    taken_for: str
    clips: int


@dataclass(frozen=True)
class Dropped:
    """The accuracy with this many random frames deleted from each clip."""

    frames: int
    accuracy: float


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    accuracy: float
    """From 0 to 1, with no frames dropped."""
    interval: tuple[float, float]
    """Wilson's 95% interval. It treats the clips as independent."""
    speaker_interval: tuple[float, float] | None = None
    """The 95% interval over speakers, which is the one to quote for new people. None unless the
    clips name two or more."""
    top5: float
    top5_interval: tuple[float, float]
    loss: float
    """The cross-entropy of the uncalibrated logits, as in training."""
    calibration_error: float | None = None
    """The expected calibration error: the mean gap between the likeliest word's probability and
    the accuracy, in ten bins. Release 0.1 did not store it."""
    calibrated: bool = False
    """Whether the run had a calibration, which the probabilities then use."""
    clips: int
    inputs: int
    """The `clips` that were scored, plus `rejected`, `unknown_words` and `unknown_boundaries`."""
    rejected: int
    """The number of this side's inputs that `prepare` rejected."""
    unknown_words: int
    """The number of clips whose word the run does not know."""
    trained_on: int
    validated_on: int
    """Of the scored clips, how many the run trained on, and how many it validated on."""
    speaker_dependent: bool | None
    """Whether the run trained on these speakers. None where that cannot be told."""
    leaks: list[str]
    """The kinds of leak that the run's split was known to have."""
    dataset: str
    split_name: str | None
    split: str
    chosen: str
    """Which clips were scored, in words."""
    fingerprint: str
    """A digest of the scored clips. Two scores are comparable where it is equal."""
    weights: str
    """SHA-256 of the weights that were scored."""
    dropped: list[Dropped]
    words: list[Group]
    speakers: list[Group]
    confused: list[Confusion]
    """The most frequent mistakes first."""
    labels: list[str]
    confusion: list[list[int]]
    """Clips by true word (rows) and predicted word (columns), in the order of `labels`."""
    word_boundaries: bool = False
    """Whether the model was told which frames hold the word."""
    unknown_boundaries: int = 0
    """The number of clips that were left out because their word's frames are unknown."""
    marks: str = ""
    """For each clip, 1 if it was read correctly and 0 if not. Evaluations with the same
    `fingerprint` list their clips in the same order, which the paired test relies on."""


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    return max(history, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss))


def save_history(folder: Path, history: Sequence[Epoch]) -> None:
    with replacing(folder / METRICS_FILE) as scratch:
        lines = (json.dumps(asdict(epoch)) + "\n" for epoch in history)
        scratch.write_text("".join(lines), encoding="utf-8")


def read_history(folder: Path) -> list[Epoch]:
    """The finished epochs. The run is complete when there are as many as its recipe asks for."""
    if not (path := folder / METRICS_FILE).exists():
        return []
    with reading(path):
        return msgspec.convert(list(map(json.loads, path.read_bytes().splitlines())), list[Epoch])


def save_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Replace any earlier evaluation of the same clips, keeping its scores with dropped frames."""
    path = folder / EVALUATIONS_FOLDER / f"{evaluation.split}-{evaluation.fingerprint}.json"
    with suppress(RunError):
        if (earlier := _read_evaluation(path)).weights == evaluation.weights:
            merged = {drop.frames: drop for drop in earlier.dropped + evaluation.dropped}
            evaluation = replace(evaluation, dropped=[merged[count] for count in sorted(merged)])
    path.parent.mkdir(exist_ok=True)
    write_json(path, {"lipdata_evaluation": FORMAT_VERSION, **asdict(evaluation)}, indent=None)


def read_evaluations(folder: Path) -> list[Evaluation]:
    """The evaluations of the run's present weights, newest first. If the run was copied without
    its weights, these are the evaluations of the weights that were scored last."""
    paths = sorted((folder / EVALUATIONS_FOLDER).glob("*.json"), key=lambda p: -p.stat().st_mtime)
    if not (found := list(map(_read_evaluation, paths))):
        return []
    weights = weights_digest(folder) if (folder / WEIGHTS_FILE).exists() else found[0].weights
    return [evaluation for evaluation in found if evaluation.weights == weights]


def _read_evaluation(path: Path) -> Evaluation:
    found = read_record(path, Evaluation, "lipdata_evaluation")
    if found.split == "test" and found.validated_on and not found.split_name:
        return replace(found, split="val")  # Format 1 stored a run's own hold-out as its test.
    return found


def weights_file(folder: Path) -> Path:
    if not (folder / WEIGHTS_FILE).is_file():
        if read_history(folder):
            raise RunError(f"{folder / WEIGHTS_FILE} is missing. Restore it, or train a new run.")
        raise RunError(f"{folder} has no weights yet. Let `lipdata train` finish an epoch.")
    return folder / WEIGHTS_FILE


def weights_digest(folder: Path) -> str:
    return sha256(weights_file(folder))


def read_record(path: Path, kind: type[_Record], version_key: str | None = None) -> _Record:
    """A JSON file as a dataclass. Fields that a later release has added are passed over."""
    with reading(path):
        # The standard parser is needed because a diverged loss is stored as NaN.
        values = json.loads(path.read_bytes())
        if version_key and (version := values.pop(version_key)) > FORMAT_VERSION:
            raise RunError(
                f"{path} has format version {version}, which is newer than this lipdata reads. "
                "Upgrade lipdata."
            )
        return msgspec.convert(values, kind)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        FileNotFoundError,
        SafetensorError,
    ) as error:
        raise RunError(
            f"{path} is missing or damaged. Restore it, or train into a new folder."
        ) from error
