"""What must be known, beside the network, to turn a video into a word."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Protocol

import msgspec

from lipdata.arrays import Floats, Pixels
from lipdata.errors import LipdataError
from lipdata.settings import EXTERNAL, CropSettings
from lipmodels.calibration.record import Calibration

SUFFIX = ".onnx"
FORMAT_KEY = "lipdata_onnx"
FORMAT_VERSION = 2
INPUT, BOUNDARIES, OUTPUT, FEATURES = "frames", "boundaries", "logits", "features"
"""The names of an exported graph's inputs and outputs."""


@dataclass(frozen=True)
class Card:
    model: str
    labels: list[str]
    """The words, in the order of the logits."""
    captions: dict[str, str]
    """How to show a label: hanzi with their pinyin."""
    crop: CropSettings
    normalisation: dict[str, Any]
    """This is only for the record, since an engine applies it itself."""
    word_boundaries: bool = False
    """Whether the network takes the word's frames as a second input."""
    terms: str | None = None
    """Conditions on the use of its weights."""

    calibration: Calibration | None = None
    """An engine's logits already have its temperature."""

    def __post_init__(self) -> None:
        if self.calibration and len(self.calibration.distance.has_mean) != len(self.labels):
            raise LipdataError(
                "The model's labels and its calibration do not fit each other. Run `lipdata "
                "calibrate RUN DATASET`, and export the run again if this is an ONNX file."
            )

    def metadata(self) -> dict[str, str]:
        """The card as an ONNX file's metadata, in which each value is JSON."""
        fits_version_1 = not self.word_boundaries and self.crop.landmarker != EXTERNAL
        entries = {FORMAT_KEY: 1 if fits_version_1 else FORMAT_VERSION, **msgspec.to_builtins(self)}
        return {key: json.dumps(value) for key, value in entries.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> "Card":
        """Other tools may have added entries that are not JSON."""
        own = metadata.keys() & {field.name for field in fields(cls)}
        return msgspec.convert({key: json.loads(metadata[key]) for key in own}, cls)


def named_inputs(frames: Pixels, boundaries: Floats | None) -> dict[str, Pixels | Floats]:
    return {INPUT: frames} | ({} if boundaries is None else {BOUNDARIES: boundaries})


class Engine(Protocol):
    card: Card

    def outputs(
        self, frames: Pixels, boundaries: Floats | None = None
    ) -> tuple[Floats, Floats | None]:
        """The logits (B, labels), and the features that the card's calibration reads if it has one.

        `frames` is uint8 (B, T, H, W) as a dataset stores it, without padding. `boundaries` is
        float32 (B, T), for a card with `word_boundaries`.
        """
        ...
