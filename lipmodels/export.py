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
from lipdata.store.dataset import Dataset
from lipdata.tables.writing import check_output
from lipmodels.deployment.card import FEATURES, OUTPUT, SUFFIX, Card, named_inputs
from lipmodels.deployment.onnx_engine import OnnxEngine
from lipmodels.deployment.torch_engine import CropReader, FeatureReader, TorchEngine
from lipmodels.quantisation.layers import rearrange_for_int8
from lipmodels.quantisation.run import Quantisation, Quantiser

logger = logging.getLogger(__name__)

_OPSET = 18
_TRACED_SHAPE = (2, 5)
_CHECKED_SHAPES = ((1, 29), (3, 12), (1, 1))
"""Clips and frames. Each differs from the traced shape, to catch an axis that became fixed."""
_TOLERANCE = 1e-3
"""A part of the largest logit, or of 1 if the logits are smaller."""


@dataclass(frozen=True)
class Export:
    file: str
    model: str
    labels: list[str]
    bytes: int
    largest_difference: float
    """Between the logits of its float graph and torch's, on synthetic clips."""
    calibrated: bool
    int8: Quantisation | None = None
    """What quantising cost, if it was asked for."""


def export_onnx(
    run: str | Path,
    file: str | Path,
    *,
    int8: bool = False,
    dataset: str | Path | Dataset | None = None,
    overwrite: bool = False,
    model: str | None = None,
) -> Export:
    """Write `file`, with free batch and time axes, unless its logits differ from torch's.

    With `int8` it is quantised, unless that loses a point of accuracy. The clips for that come
    from `dataset`, by default the one that trained the run. `model` names the code of a user's
    own network.
    """
    folder, path = Path(run), Path(file)
    reader, reference = (
        CropReader(folder, torch.device("cpu"), model),
        TorchEngine(folder, "cpu", model),
    )
    card = reader.card
    if path.suffix.lower() != SUFFIX:
        raise LipdataError(f"{path} must end in {SUFFIX}, so that `predict` recognises it.")
    if dataset is not None and not int8:
        raise LipdataError("Only --int8 reads a dataset. Add --int8, or leave out --dataset.")
    check_output(path, overwrite)
    quantiser = Quantiser(folder, card, dataset) if int8 else None
    logger.info("Exporting %s, which takes ten seconds or more.", card.model)
    if int8 and reader.is_ours:
        rearrange_for_int8(reader.network)
    graph = _trace(FeatureReader(reader))
    onnx.helper.set_model_props(graph, card.metadata())
    with replacing(path) as scratch:
        scratch.write_bytes(graph.SerializeToString())
        exported = OnnxEngine(scratch)
        difference = _compare(reference, exported)
        quantised = quantiser.write(graph, exported, scratch) if quantiser else None
    if card.terms:
        logger.warning("%s", card.terms)
    size, is_calibrated = path.stat().st_size, card.calibration is not None
    return Export(str(file), card.model, card.labels, size, difference, is_calibrated, quantised)


def _trace(reader: FeatureReader) -> onnx.ModelProto:
    inputs = named_inputs(*_synthetic_inputs(*_TRACED_SHAPE, reader.card))
    example = {name: torch.from_numpy(array) for name, array in inputs.items()}
    try:
        with _quietly():
            program = torch.onnx.export(
                reader,
                kwargs=example,
                input_names=list(example),
                output_names=[OUTPUT, FEATURES] if reader.card.calibration else [OUTPUT],
                dynamic_shapes={name: {0: "batch", 1: "time"} for name in example},
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _unexportable(reader.card, error.__cause__ or error) from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # These hold stack traces with local paths.
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's warnings about torch's internals, which no user can act on."""
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter.setLevel(level)


def _compare(reference: TorchEngine, exported: OnnxEngine) -> float:
    differences = []
    for shape in _CHECKED_SHAPES:
        inputs = _synthetic_inputs(*shape, reference.card)
        expected = reference.outputs(*inputs)[0]
        try:
            difference = float(np.abs(exported.outputs(*inputs)[0] - expected).max())
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise _unexportable(reference.card, error) from error
        if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):  # NaN fails too.
            raise LipdataError(
                f"The exported logits differ from torch's by {difference:.2g}, so no file was "
                "written. Check that the run predicts, and use the locked versions of torch, "
                "onnxscript and onnxruntime."
            )
        differences.append(difference)
    return max(differences)


def _unexportable(card: Card, error: BaseException) -> LipdataError:
    cause = str(error).strip().partition("\n")[0]
    return LipdataError(
        f"{card.model} cannot be exported for any number of clips and frames: {cause} "
        "Its forward pass must not branch on a tensor's values or fix those two axes."
    )


def _synthetic_inputs(batch: int, frames: int, card: Card) -> tuple[Pixels, Floats | None]:
    random, side = np.random.default_rng(0), card.crop.side
    clips = random.integers(64, 192, (batch, frames, side, side), np.uint8)
    boundaries = random.integers(0, 2, (batch, frames)).astype(np.float32)
    return clips, boundaries if card.word_boundaries else None
