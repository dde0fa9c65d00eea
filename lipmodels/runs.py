"""A run folder: what was trained on what, and its weights. JSON and safetensors only."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from lipdata.disk.files import replacing, write_json
from lipdata.settings import CropSettings
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import is_dataset
from lipmodels.inputs import Normalisation
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.model import LipReader
from lipmodels.nets.registry import build
from lipmodels.recipes import Recipe
from lipmodels.results import (
    FORMAT_VERSION,
    RunError,
    read_versioned,
    reading,
    record,
    weights_file,
)

RUN_FILE = "run.json"
CLIPS_FILE = "clips.json"


@dataclass(frozen=True)
class Run:
    """All that is needed, beside the weights, to turn a video into a word."""

    model: str
    config: ModelConfig
    labels: list[str]
    crop: CropSettings
    normalisation: Normalisation
    recipe: Recipe
    dataset_fingerprint: str
    validation: str
    """How the validation clips were chosen."""
    title: str = ""
    """Its row's name in a comparison."""
    captions: dict[str, str] = field(default_factory=dict)
    """How to show each label: hanzi with pinyin, where the dataset has a vocabulary."""
    split_name: str | None = None
    speaker_dependent: bool = False
    """Its validation or test clips may be by people it trained on."""
    leaks: list[str] = field(default_factory=list)
    """The kinds of leak that its split was known to have."""
    init: str | None = None
    init_weights: str | None = None
    """The run that it was fine-tuned from, and the SHA-256 of those weights."""

    @property
    def arm(self) -> str:
        """Equal for runs that differ only in their seed."""
        parts = asdict(self.config), asdict(replace(self.recipe, seed=0)), asdict(self.crop)
        return json.dumps([self.title, self.model, *parts, self.init_weights], sort_keys=True)

    def save(self, folder: Path) -> None:
        write_json(folder / RUN_FILE, {"lipdata_run": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Run":
        if is_dataset(folder):
            raise RunError(f"{folder} is a dataset, not a run. Check the order of the arguments.")
        if not is_run(folder):
            raise RunError(
                f"{folder} is not a run: it has no {RUN_FILE}. Make one with `lipdata train`."
            )
        with reading(folder / RUN_FILE):
            values = read_versioned(folder / RUN_FILE, "lipdata_run")
            parts = {
                "config": ModelConfig,
                "crop": CropSettings,
                "normalisation": Normalisation,
                "recipe": Recipe,
            }
            return record(
                cls, values | {name: kind(**values[name]) for name, kind in parts.items()}
            )

    def trained_model(self, folder: Path, device: torch.device) -> LipReader:
        """The weights that did best on validation."""
        with reading(path := weights_file(folder)):
            model = build(self.config, len(self.labels))
            model.load_state_dict(load_tensors(path)[0])
        return model.to(device).eval()


@dataclass(frozen=True)
class RunClips:
    """The clips of a run, which stay its clips though the dataset grows."""

    train: dict[str, str]
    validation: dict[str, str]
    """Each clip's footprint by its id. Footprints recognise a clip in another dataset."""
    fingerprint: str
    """Of these clips' pixels and labels."""
    pretrained: list[str] = field(default_factory=list)
    """The footprints of what the run that it started from had learnt."""

    @property
    def learnt(self) -> set[str]:
        return {*self.train.values(), *self.pretrained}

    def save(self, folder: Path) -> None:
        write_json(folder / CLIPS_FILE, vars(self), indent=None)

    @classmethod
    def read(cls, folder: Path) -> "RunClips":
        with reading(folder / CLIPS_FILE):
            return record(cls, json.loads((folder / CLIPS_FILE).read_bytes()))


def clips_digest(data: Dataset) -> str:
    """Of the clips' pixels and labels, which a new split or a corrected speaker does not change."""
    checksums = zip(*map(data.column, ("crc32", "length", "label")), strict=True)
    return hashlib.sha256(json.dumps(sorted(checksums)).encode()).hexdigest()[:16]


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: Any = None) -> None:
    # Through bytes, since safetensors' own files are unreadable to colleagues.
    flat = {name: tensor.contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(flat, {"notes": json.dumps(notes)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    with safetensors.safe_open(path, "pt") as file:
        # Copies, so that the file is not left mapped when it is next replaced.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        return tensors, json.loads(file.metadata()["notes"])
