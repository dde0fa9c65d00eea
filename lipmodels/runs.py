"""A run folder: what was trained on what, and its weights. JSON and safetensors only."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from lipdata.errors import LipdataError
from lipdata.files import replacing, write_json
from lipdata.settings import CropSettings
from lipmodels.inputs import Normalisation
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.reader import LipReader
from lipmodels.nets.registry import build
from lipmodels.recipe import Recipe

FORMAT_VERSION = 1
RUN_FILE = "run.json"
CLIPS_FILE = "clips.json"
WEIGHTS_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
METRICS_FILE = "metrics.jsonl"


class RunError(LipdataError):
    """A run folder is missing, damaged, or belongs to another experiment."""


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

    def save(self, folder: Path) -> None:
        write_json(folder / RUN_FILE, {"lipdata_run": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Run":
        if not (folder / RUN_FILE).is_file():
            raise RunError(
                f"{folder} is not a run: it has no {RUN_FILE}. Make one with `lipdata train`."
            )
        with reading(folder / RUN_FILE):
            fields = json.loads((folder / RUN_FILE).read_bytes())
            if (version := fields.pop("lipdata_run")) > FORMAT_VERSION:
                raise RunError(
                    f"{folder} has format version {version}, which is newer than this lipdata "
                    "reads. Upgrade lipdata."
                )
            fields["config"]["stem_kernel"] = tuple(fields["config"]["stem_kernel"])
            parts = {
                "config": ModelConfig,
                "crop": CropSettings,
                "normalisation": Normalisation,
                "recipe": Recipe,
            }
            return cls(**fields | {name: kind(**fields[name]) for name, kind in parts.items()})

    def trained_model(self, folder: Path, device: torch.device) -> LipReader:
        """The weights that did best on validation."""
        if not (folder / WEIGHTS_FILE).is_file():
            raise RunError(f"{folder} has no weights yet. Let `lipdata train` finish an epoch.")
        with reading(folder / WEIGHTS_FILE):
            model = build(self.config, len(self.labels))
            model.load_state_dict(load_tensors(folder / WEIGHTS_FILE)[0])
        return model.to(device).eval()


@dataclass(frozen=True)
class RunClips:
    """The clips of a run, which stay its clips though the dataset grows."""

    train: dict[str, str]
    validation: dict[str, str]
    """Each clip's footprint by its id. Footprints recognise a clip in another dataset."""
    fingerprint: str
    """Of these clips alone."""

    def save(self, folder: Path) -> None:
        write_json(folder / CLIPS_FILE, vars(self), indent=None)

    @classmethod
    def read(cls, folder: Path) -> "RunClips":
        with reading(folder / CLIPS_FILE):
            return cls(**json.loads((folder / CLIPS_FILE).read_bytes()))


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
        safetensors.SafetensorError,
    ) as error:
        raise RunError(
            f"{path} is missing or damaged. Restore it, or train into a new folder."
        ) from error
