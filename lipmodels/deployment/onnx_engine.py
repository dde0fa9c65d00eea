"""An exported file, computed by ONNX Runtime. Nothing here imports torch."""

import os
from pathlib import Path

import loky
import onnxruntime

from lipdata.arrays import Floats, Pixels
from lipdata.errors import LipdataError
from lipmodels.deployment.card import (
    FEATURES,
    FORMAT_KEY,
    FORMAT_VERSION,
    OUTPUT,
    Card,
    named_inputs,
)

MAX_BYTES = 2**31
"""The ONNX format allows no larger file."""
_REMEDY = "Name a run's folder, or a file that `lipdata export` wrote."
_ONLY_FATAL_MESSAGES = 4


class OnnxEngine:
    def __init__(self, path: Path, device: str | None = None) -> None:
        if device not in (None, "cpu"):
            raise LipdataError(f"An ONNX file runs on the CPU. For {device}, name the run instead.")
        self._session = _session(path)
        self.card = _card(path, self._session)

    def outputs(
        self, frames: Pixels, boundaries: Floats | None = None
    ) -> tuple[Floats, Floats | None]:
        inputs = named_inputs(frames, boundaries)
        if self.card.calibration is None:
            return self._session.run([OUTPUT], inputs)[0], None
        logits, features = self._session.run([OUTPUT, FEATURES], inputs)
        return logits, features


def _session(path: Path) -> onnxruntime.InferenceSession:
    unreadable = LipdataError(f"{path} is damaged, or is not an ONNX model. {_REMEDY}")
    if path.stat().st_size >= MAX_BYTES:
        raise unreadable
    onnxruntime.disable_telemetry_events()  # The caller may have imported it before us.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    options.intra_op_num_threads = _threads()
    # Between clips, the cores are needed for cropping.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = path.read_bytes()
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise unreadable from error


def _threads() -> int:
    """The number that torch would choose. ONNX Runtime would take every core of a shared node."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return (asked.isdecimal() and int(asked)) or loky.cpu_count(only_physical_cores=True)


def _card(path: Path, session: onnxruntime.InferenceSession) -> Card:
    metadata = session.get_modelmeta().custom_metadata_map
    try:
        if (version := int(metadata[FORMAT_KEY])) > FORMAT_VERSION:
            raise LipdataError(
                f"{path} has format version {version}, which is newer than this lipdata reads. "
                "Upgrade lipdata."
            )
        card = Card.from_metadata(metadata)
    except (KeyError, ValueError, TypeError) as error:
        raise LipdataError(f"{path} lacks its labels or crop settings. {_REMEDY}") from error
    shapes = [session.get_inputs()[0].shape[2:], *(one.shape[1:] for one in session.get_outputs())]
    expected = [[card.crop.side] * 2, [len(card.labels)]]
    expected += [[card.calibration.distance.width]] if card.calibration else []
    if len(session.get_inputs()) != 1 + card.word_boundaries or shapes[: len(expected)] != expected:
        raise LipdataError(f"The labels or crop settings in {path} do not fit it. Export it again.")
    return card
