"""MediaPipe's networks. LiteRT runs them, or OpenCV, at half the speed, where it has no wheel."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.downloads import verified
from lipdata.faces.model_files import ModelFile

_Runner = Callable[[Floats], list[Floats]]
"""From a float32 grey picture to the network's outputs."""
_STANDARD_ERROR = 2


class Network:
    def __init__(self, file: ModelFile, outputs: tuple[str, ...], black: float) -> None:
        """The network's input runs from `black` to 1."""
        # Neither library opens every path on Windows, so they get the bytes.
        model = verified(file).read_bytes()
        self._run = (_on_litert if find_spec("ai_edge_litert") else _on_opencv)(model, outputs)
        self._levels = np.linspace(black, 1, 256, dtype=np.float32)

    def __call__(self, grey: Pixels) -> list[Floats]:
        return [output.astype(float).ravel() for output in self._run(cv2.LUT(grey, self._levels))]


def _on_litert(model: bytes, outputs: tuple[str, ...]) -> _Runner:
    from ai_edge_litert.interpreter import Interpreter

    with _silenced():
        interpreter = Interpreter(model_content=model, num_threads=1)
        interpreter.allocate_tensors()
    picture = interpreter.tensor(interpreter.get_input_details()[0]["index"])
    indexes = {output["name"]: output["index"] for output in interpreter.get_output_details()}

    def run(grey: Floats) -> list[Floats]:
        cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB, dst=picture()[0])
        interpreter.invoke()
        return [interpreter.get_tensor(indexes[name]) for name in outputs]

    return run


def _on_opencv(model: bytes, outputs: tuple[str, ...]) -> _Runner:
    network = cv2.dnn.readNetFromTFLite(np.frombuffer(model, np.uint8))

    def run(grey: Floats) -> list[Floats]:
        network.setInput(np.stack([grey] * 3)[None])
        return list(network.forward(outputs))

    return run


@contextmanager
def _silenced() -> Iterator[None]:
    """LiteRT announces itself on standard error from C++, and has no setting against that."""
    original = os.dup(_STANDARD_ERROR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(original, _STANDARD_ERROR)
        os.close(original)
