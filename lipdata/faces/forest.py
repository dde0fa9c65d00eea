"""dlib's 68-point predictor (Kazemi and Sullivan's regression trees), for many frames at once."""

from collections.abc import Sequence
from ctypes import POINTER, c_double, c_ssize_t, c_void_p

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.forest_file import FOREST, GROUP, load_forest
from lipdata.faces.geometry import Box
from lipdata.faces.machine_code import MachineCode


class ForestLandmarker:
    def __init__(self) -> None:
        self._forest = load_forest()
        self._addresses = [self._forest[part].ctypes.data for part in ("cascades", "mean_shape")]
        self._kernel = MachineCode(
            "lipdata.faces.forest_kernel:predict",
            [c_void_p, c_void_p, POINTER(c_void_p), c_void_p] + [c_ssize_t] * 3 + [c_double] * 3,
            constants=f"{FOREST} {GROUP}",
        )

    def __call__(self, images: Sequence[Pixels], box: Box) -> Floats:
        images = [np.ascontiguousarray(image, np.uint8) for image in images]
        [size] = {image.shape for image in images}  # The kernel cannot check its bounds.
        pointers = (c_void_p * len(images))(*(image.ctypes.data for image in images))
        corner = box.centre - box.side * (0.5 + 0.5j)
        shapes = np.empty((len(images), 68), complex)
        arrays = *self._addresses, pointers, shapes.ctypes.data
        self._kernel.run(*arrays, len(images), *size, corner.real, corner.imag, box.side)
        return corner + box.side * shapes
