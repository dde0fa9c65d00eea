"""What must be known, beside the network, to turn a video into a word."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from lipdata.arrays import Floats, Pixels
from lipdata.settings import EXTERNAL, CropSettings

SUFFIX = ".onnx"
FORMAT_KEY = "lipdata_onnx"
FORMAT_VERSION = 2
INPUT, BOUNDARIES, OUTPUT = "frames", "boundaries", "logits"
"""Their names in an exported graph."""


@dataclass(frozen=True)
class Card:
    model: str
    labels: list[str]
    """In the order of the logits."""
    captions: dict[str, str]
    """How to show a label: hanzi with their pinyin."""
    crop: CropSettings
    normalisation: dict[str, Any]
    """For the record: an engine applies it itself."""
    word_boundaries: bool = False
    """The network has a second input."""
    terms: str | None = None
    """Conditions on the use of its weights."""

    def metadata(self) -> dict[str, str]:
        """As an ONNX file holds it: each value is JSON."""
        fits_version_1 = not self.word_boundaries and self.crop.landmarker != EXTERNAL
        entries = {FORMAT_KEY: 1 if fits_version_1 else FORMAT_VERSION, **asdict(self)}
        return {key: json.dumps(value) for key, value in entries.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Card":
        return cls(
            model=json.loads(metadata["model"]),
            labels=list(json.loads(metadata["labels"])),
            captions=dict(json.loads(metadata["captions"])),
            crop=CropSettings(**json.loads(metadata["crop"])),
            normalisation=json.loads(metadata["normalisation"]),
            word_boundaries=json.loads(metadata.get("word_boundaries", "false")),
            terms=json.loads(metadata.get("terms", "null")),
        )


class Engine(Protocol):
    card: Card

    def logits(self, frames: Pixels, boundaries: Floats | None = None) -> Floats:
        """(B, labels) for uint8 crops (B, T, H, W) as a dataset stores them, without padding.

        `boundaries` is float32 (B, T), for a card with `word_boundaries`.
        """
        ...
