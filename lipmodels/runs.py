"""A run folder: what was trained on what, and its weights. JSON and safetensors only."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from lipdata.disk.files import replacing, write_json
from lipdata.errors import quoted
from lipdata.settings import CropSettings
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import is_dataset
from lipmodels.inputs import Normalisation
from lipmodels.nets.config import COMPACT, ModelConfig
from lipmodels.nets.cost import FRAMES, Cost
from lipmodels.nets.custom import REGISTERED, Builder, builder_named, is_import_path
from lipmodels.nets.registry import build
from lipmodels.recipes import Recipe
from lipmodels.results import (
    FORMAT_VERSION,
    RunError,
    read_record,
    reading,
    weights_file,
)

RUN_FILE = "run.json"
CLIPS_FILE = "clips.json"


@dataclass(frozen=True)
class Run:
    """All that is needed, beside the weights, to turn a video into a word."""

    model: str
    config: ModelConfig | None
    """None for a user's own network, of which `model` is only the name."""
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
    """Whether its validation or test clips may be by people that it trained on."""
    leaks: list[str] = field(default_factory=list)
    """The kinds of leak that its split was known to have."""
    init: str | None = None
    init_weights: str | None = None
    """The run that it was fine-tuned from, and the SHA-256 of those weights."""
    cost: Cost | None = None
    """The cost of a user's own network, stored so that `compare` needs none of its code."""
    customised: dict[str, str] = field(default_factory=dict)
    """What `train` was given from Python: a subset's digest, a transform's or a loss's name."""
    imported: str | None = None
    """The name of the checkpoint file that this run was made from, if it was not trained here."""
    terms: str | None = None
    """Conditions on the use of its weights, which fine-tuned runs and exported files inherit."""
    taught_by_sound: bool = False
    """It also learns to predict the sound of its training clips."""

    @property
    def is_compact(self) -> bool:
        return self.config is not None and self.config.trunk == COMPACT

    @property
    def word_boundaries(self) -> bool:
        return self.config is not None and self.config.word_boundaries

    @property
    def clip_shape(self) -> tuple[int, int]:
        """The size in pixels and the length in frames of the clip for which its cost is counted."""
        return self.crop.size, self.crop.frames or FRAMES

    @property
    def model_settings(self) -> dict[str, Any]:
        return asdict(self.config) if self.config else {}

    @property
    def arm(self) -> str:
        """A value that is equal for runs that differ only in their seed."""
        parts = self.model_settings, asdict(replace(self.recipe, seed=0)), asdict(self.crop)
        origin = self.init_weights, self.customised, self.cost and self.cost.parameters
        return json.dumps(
            [self.title, self.model, self.taught_by_sound, *parts, *origin], sort_keys=True
        )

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
        return read_record(folder / RUN_FILE, cls, "lipdata_run")

    def builder(self, model: str | None = None) -> Builder | None:
        """What builds the run's network. Only `model`, which the user gives, can cause an import;
        the name in the run's files cannot."""
        if self.config:
            if model not in (None, self.model):
                raise RunError(f"The run holds {self.model}, not {model}. Leave out --model.")
            return partial(build, self.config)
        return builder_named(model) if model else REGISTERED.get(self.model)

    def required_builder(self, folder: Path, model: str | None) -> Builder:
        if builder := self.builder(model):
            return builder
        code = self.model if is_import_path(self.model) else "package.module:build"
        raise RunError(
            f"{folder} holds the model {self.model!r}, whose code is not lipdata's, and a run "
            f"never imports code by itself. If you trust it, add --model {quoted(code)}. From "
            "Python, pass `model=` or call `register_model` first."
        )

    def trained_model(
        self, folder: Path, device: torch.device, model: str | None = None
    ) -> nn.Module:
        """With the weights that the run keeps."""
        path, network = weights_file(folder), self.required_builder(folder, model)(len(self.labels))
        with reading(path):
            self.fill(network, load_tensors(path)[0], path)
        return network.to(device).eval()

    def fill(self, network: nn.Module, weights: dict[str, Tensor], path: Path) -> None:
        """Load the weights. If they do not fit a user's network, the code is wrong, not the
        file."""
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            if self.config:
                raise
            raise RunError(
                f"{path} does not fit the network that this code builds. Use the code that "
                f"trained it. {error}"
            ) from error


@dataclass(frozen=True)
class RunClips:
    """The clips of a run, which stay its clips though the dataset grows."""

    train: dict[str, str]
    validation: dict[str, str]
    """Each clip's footprint by its id. Footprints recognise a clip in another dataset."""
    fingerprint: str
    """A digest of these clips' pixels and labels."""
    pretrained: list[str] = field(default_factory=list)
    """The footprints of the clips that trained the run of `--init`."""

    @property
    def learnt(self) -> set[str]:
        return {*self.train.values(), *self.pretrained}

    def save(self, folder: Path) -> None:
        write_json(folder / CLIPS_FILE, vars(self), indent=None)

    @classmethod
    def read(cls, folder: Path) -> "RunClips":
        return read_record(folder / CLIPS_FILE, cls)


def clip_checksums(data: Dataset) -> list[tuple[int, int, str]]:
    """A checksum of each clip's pixels and label. A new split or speaker does not change it."""
    return list(zip(*map(data.column, ("crc32", "length", "label")), strict=True))


def clips_digest(data: Dataset) -> str:
    return hashlib.sha256(json.dumps(sorted(clip_checksums(data))).encode()).hexdigest()[:16]


def is_run(folder: Path) -> bool:
    return (folder / RUN_FILE).is_file()


def stored_settings(folder: Path) -> set[str]:
    """The names of the recipe's settings in the release that began this run."""
    with reading(folder / RUN_FILE):
        return set(json.loads((folder / RUN_FILE).read_bytes())["recipe"])


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: Any = None) -> None:
    # We write the bytes ourselves, since safetensors makes files that only their owner can read.
    # The tensors are copied, since it refuses those that share memory, as tied weights do.
    flat = {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(flat, {"notes": json.dumps(notes)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    with safetensors.safe_open(path, "pt") as file:
        # The tensors are copied, so that the file is not still mapped when it is next replaced.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
        return tensors, json.loads(file.metadata()["notes"])
