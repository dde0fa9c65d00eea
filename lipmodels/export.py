"""A run as one ONNX file, which predicts without torch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxscript  # noqa: F401 (torch's exporter needs it; a missing one should fail at once)
import torch

from lipdata.arrays import Floats, Pixels
from lipdata.disk.files import replacing
from lipdata.errors import LipdataError
from lipdata.tables.writing import check_output
from lipmodels.deployment.card import BOUNDARIES, INPUT, OUTPUT, SUFFIX, Card
from lipmodels.deployment.onnx_engine import OnnxEngine
from lipmodels.deployment.torch_engine import CropReader

logger = logging.getLogger(__name__)

_OPSET = 18
_TRACED_SHAPE = (2, 5)
_CHECKED_SHAPES = ((1, 29), (3, 12), (1, 1))
"""Clips and frames. None is the traced one, so an axis that became fixed is caught."""
_TOLERANCE = 1e-3
"""Of the largest logit, or of 1 if that is smaller."""


@dataclass(frozen=True)
class Export:
    file: str
    model: str
    labels: list[str]
    bytes: int
    largest_difference: float
    """Between its logits and torch's, on synthetic clips."""


def export_onnx(
    run: str | Path, file: str | Path, *, overwrite: bool = False, model: str | None = None
) -> Export:
    """Write `file`, with free batch and time axes, unless its logits differ from torch's.

    `model` names the code of a user's own network.
    """
    path, reader = Path(file), CropReader(Path(run), torch.device("cpu"), model)
    if path.suffix.lower() != SUFFIX:
        raise LipdataError(f"{path} must end in {SUFFIX}, by which `predict` knows it.")
    check_output(path, overwrite)
    logger.info("Exporting %s, which takes ten seconds or more.", reader.card.model)
    graph = _trace(reader)
    onnx.helper.set_model_props(graph, reader.card.metadata())
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        difference = _compare(reader, OnnxEngine(scratch))
    card = reader.card
    if card.terms:
        logger.warning("%s", card.terms)
    return Export(str(file), card.model, card.labels, path.stat().st_size, difference)


def _trace(reader: CropReader) -> onnx.ModelProto:
    example = _tensors(_synthetic_inputs(*_TRACED_SHAPE, reader.card))
    try:
        with _quietly():
            program = torch.onnx.export(
                reader,
                kwargs=example,
                input_names=list(example),
                output_names=[OUTPUT],
                dynamic_shapes={name: {0: "batch", 1: "time"} for name in example},
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _unexportable(reader, error.__cause__ or error) from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns about torch's own internals, which no user can act on."""
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter.setLevel(level)


@torch.inference_mode()
def _compare(reader: CropReader, exported: OnnxEngine) -> float:
    differences = []
    for shape in _CHECKED_SHAPES:
        inputs = _synthetic_inputs(*shape, reader.card)
        expected = reader(**_tensors(inputs)).numpy()
        try:
            difference = float(np.abs(exported.logits(*inputs) - expected).max())
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise _unexportable(reader, error) from error
        if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):  # also if it is NaN
            raise LipdataError(
                f"The exported logits differ from torch's by {difference:.2g}, so no file was "
                "written. Check that the run predicts, and use the locked versions of torch, "
                "onnxscript and onnxruntime."
            )
        differences.append(difference)
    return max(differences)


def _unexportable(reader: CropReader, error: BaseException) -> LipdataError:
    cause = str(error).strip().partition("\n")[0]
    return LipdataError(
        f"{reader.card.model} cannot be exported for any number of clips and frames: {cause} "
        "Its forward pass must not branch on a tensor's values or fix those two axes."
    )


def _synthetic_inputs(batch: int, frames: int, card: Card) -> tuple[Pixels, Floats | None]:
    random, side = np.random.default_rng(0), card.crop.side
    clips = random.integers(64, 192, (batch, frames, side, side), np.uint8)
    boundaries = random.integers(0, 2, (batch, frames)).astype(np.float32)
    return clips, boundaries if card.word_boundaries else None


def _tensors(inputs: tuple[Pixels, Floats | None]) -> dict[str, torch.Tensor]:
    named = zip((INPUT, BOUNDARIES), inputs, strict=True)
    return {name: torch.from_numpy(array) for name, array in named if array is not None}
