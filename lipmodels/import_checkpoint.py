"""`import-weights`: a checkpoint of the field's TCN trainer becomes a run."""

import logging
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lipdata.disk.files import holds_files
from lipdata.disk.locations import local
from lipdata.errors import LipdataError
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.sources.npz import read_labels
from lipdata.vocabulary import captions
from lipmodels.inputs import Normalisation
from lipmodels.nets.model import LipReader
from lipmodels.nets.registry import build, model_config
from lipmodels.nets.tcn_trainer import CLASSIFIER, STEM, our_names, recognise
from lipmodels.recipes import Recipe
from lipmodels.results import WEIGHTS_FILE, RunError
from lipmodels.runs import Run, RunClips, save_tensors
from lipmodels.setting_types import ModelError

logger = logging.getLogger(__name__)

TERMS = (
    "These weights come from the TCN trainer (mpc001/Lipreading_using_Temporal_Convolutional_"
    "Networks), whose licence allows non-commercial use only. Treat whatever is "
    "fine-tuned or exported from them likewise."
)
PLAIN_ACTIVATIONS = ("silu", "relu")
MAX_BYTES = 2**31
_CROP = CropSettings(size=88, margin=4, frames=29, landmarker=EXTERNAL)
_NORMALISATION = Normalisation("dataset", 255 * 0.421, 255 * 0.165)
_KNOWN = (
    "lipdata reads the TCN trainer's video models: ResNet-18 or ShuffleNetV2 (0.5x, 1x) with a "
    "TCN, MS-TCN or DC-TCN, but not its audio or depthwise ones."
)


@dataclass(frozen=True)
class ImportedWeights:
    run: str
    model: str
    """The nearest named model. `settings` says how this one differs."""
    settings: dict[str, object]
    parameters: int
    classes: int
    word_boundaries: bool
    terms: str


def import_weights(
    file: str | Path, run: str | Path, labels: str | Path, *, activation: str = "silu"
) -> ImportedWeights:
    """Make the folder `run` from a checkpoint. `labels` lists its classes, one a line.

    `activation` is that of a network without PReLU, which its tensors do not show.
    """
    path, folder = local(file), local(run)
    if activation not in PLAIN_ACTIVATIONS:
        raise ModelError(f"The activation is {' or '.join(PLAIN_ACTIVATIONS)}, not {activation!r}.")
    if holds_files(folder):
        raise RunError(f"{folder} exists and is not empty. Name a new folder.")
    tensors = _read_tensors(path)
    try:
        model, settings = recognise(tensors, activation)
        config, classes = model_config(model, **settings), len(tensors[CLASSIFIER])
    except (LookupError, TypeError, ModelError) as error:
        raise ModelError(f"{path} holds a network that is not recognised. {_KNOWN}") from error
    words = _read_words(Path(labels), classes, path)
    with torch.device("meta"):
        network = build(config, classes)
    weights = _fitted(tensors, network, path)
    if config.chosen_stem_activation != "prelu":
        logger.info(
            "Tensors do not tell SiLU from ReLU, so %s is taken to use %s. The published files "
            "use silu; --activation chooses.",
            *(path, activation),
        )
    named = model_config(model)
    changes = {name: value for name, value in settings.items() if value != getattr(named, name)}
    folder.mkdir(parents=True, exist_ok=True)
    save_tensors(folder / WEIGHTS_FILE, weights)
    RunClips({}, {}, "").save(folder)
    Run(
        *(model, config, words, _CROP, _NORMALISATION, Recipe(model_changes=changes)),
        dataset_fingerprint="",
        validation="none, since the weights were imported",
        title=path.name.removesuffix(".tar").rpartition(".")[0] or path.name,
        captions=captions(words),
        imported=path.name,
        terms=TERMS,
    ).save(folder)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return ImportedWeights(
        str(run), model, changes, parameters, classes, config.word_boundaries, TERMS
    )


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """The only place where lipdata opens a pickle. torch builds nothing but tensors and plain
    containers from it."""
    if not path.is_file():
        raise LipdataError(f"{path} is not a file. Name a checkpoint that you have downloaded.")
    if path.stat().st_size > MAX_BYTES:
        raise LipdataError(f"{path} is over 2 GiB, too large for a TCN trainer's checkpoint.")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # A damaged pickle can raise anything.
            raise LipdataError(
                f"{path} is damaged, is not a torch checkpoint, or holds objects other than "
                "tensors, which are never loaded. Download it again, or save its model_state_dict "
                "alone."
            ) from error
    state = content.get("model_state_dict", content) if isinstance(content, dict) else None
    if not isinstance(state, dict) or not all(isinstance(one, Tensor) for one in state.values()):
        raise LipdataError(f"{path} has no tensors under model_state_dict. {_KNOWN}")
    # DataParallel puts a prefix before each name.
    return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}


def _read_words(labels: Path, classes: int, checkpoint: Path) -> list[str]:
    if not labels.is_file():
        raise LipdataError(f"{labels} is not a file. Name the list of the checkpoint's words.")
    words = read_labels(labels)
    if len(words) != classes:
        raise LipdataError(
            f"{labels} lists {len(words)} words, but {checkpoint} has {classes} classes. Give the "
            "list that it was trained with, one word a line. For LRW, that is its 500 words sorted."
        )
    if repeated := [word for word, count in Counter(words).items() if count > 1]:
        raise LipdataError(f"{labels} lists {repeated[0]!r} twice. Give each class its own word.")
    return words


def _fitted(tensors: dict[str, Tensor], network: LipReader, path: Path) -> dict[str, Tensor]:
    """The checkpoint's tensors under our names. They must match the network's one for one."""
    wanted = network.state_dict()
    # Old files lack these counters, which no result depends on.
    weights = {name: torch.tensor(0) for name in wanted if name.endswith("num_batches_tracked")}
    for theirs, ours in our_names(tensors).items():
        tensor = tensors[theirs].squeeze(1) if theirs == STEM else tensors[theirs]
        if ours not in wanted or tensor.shape != wanted[ours].shape:
            raise ModelError(f"In {path}, {theirs} {tuple(tensor.shape)} has no place. {_KNOWN}")
        if not tensor.isfinite().all():
            raise ModelError(f"In {path}, {theirs} is not finite. Download it again.")
        weights[ours] = tensor.detach().to(wanted[ours].dtype)
    if missing := [name for name in wanted if name not in weights]:
        raise ModelError(f"{path} lacks {len(missing)} tensors, first for {missing[0]}. {_KNOWN}")
    return weights
