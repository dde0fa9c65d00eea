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

from lipdata.arrays import Pixels
from lipdata.disk.files import replacing
from lipdata.errors import LipdataError
from lipdata.tables.writing import check_output
from lipmodels.deployment.card import INPUT, OUTPUT, SUFFIX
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


def export_onnx(run: str | Path, file: str | Path, *, overwrite: bool = False) -> Export:
    """Write `file`, with free batch and time axes, unless its logits differ from torch's."""
    path, reader = Path(file), CropReader(Path(run), torch.device("cpu"))
    if path.suffix.lower() != SUFFIX:
        raise LipdataError(f"{path} must end in {SUFFIX}, by which `predict` knows it.")
    check_output(path, overwrite)
    logger.info("Exporting %s, which takes ten seconds or more.", reader.card.model)
    model = _trace(reader)
    onnx.helper.set_model_props(model, reader.card.metadata())
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        difference = _compare(reader, OnnxEngine(scratch))
    card = reader.card
    return Export(str(file), card.model, card.labels, path.stat().st_size, difference)


def _trace(reader: CropReader) -> onnx.ModelProto:
    example = torch.from_numpy(_synthetic_clips(*_TRACED_SHAPE, reader.card.crop.side))
    with _quietly():
        program = torch.onnx.export(
            reader,
            (example,),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=({0: "batch", 1: "time"},),
            opset_version=_OPSET,
            verbose=False,
        )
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
        frames = _synthetic_clips(*shape, reader.card.crop.side)
        expected = reader(torch.from_numpy(frames)).numpy()
        difference = float(np.abs(exported.logits(frames) - expected).max())
        if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):  # also if it is NaN
            raise LipdataError(
                f"The exported logits differ from torch's by {difference:.2g}, so no file was "
                "written. Check that the run predicts, and use the locked versions of torch, "
                "onnxscript and onnxruntime."
            )
        differences.append(difference)
    return max(differences)


def _synthetic_clips(batch: int, frames: int, side: int) -> Pixels:
    return np.random.default_rng(0).integers(64, 192, (batch, frames, side, side), np.uint8)
