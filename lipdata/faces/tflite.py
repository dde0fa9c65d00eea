"""MediaPipe's networks, run by OpenCV, which lipdata needs anyway and which contacts nobody."""

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.downloads import verified
from lipdata.faces.model_files import ModelFile


class Network:
    def __init__(self, file: ModelFile, outputs: tuple[str, ...], black: float) -> None:
        """The network's input runs from `black` to 1."""
        # OpenCV cannot open some paths on Windows, so it gets the bytes.
        self._network = cv2.dnn.readNetFromTFLite(np.fromfile(verified(file), np.uint8))
        self._outputs = outputs
        self._levels = np.linspace(black, 1, 256, dtype=np.float32)

    def __call__(self, grey: Pixels) -> list[Floats]:
        self._network.setInput(np.stack([cv2.LUT(grey, self._levels)] * 3)[None])
        return [output.astype(float).ravel() for output in self._network.forward(self._outputs)]
