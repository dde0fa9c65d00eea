"""Bulat and Tzimiropoulos's FAN, from the face-alignment package, batched across frames."""

from collections.abc import Sequence

import numpy as np
import torch
from face_alignment import utils
from face_alignment.models import FAN

from lipdata.arrays import Floats, Pixels
from lipdata.errors import BackendError
from lipdata.faces.downloads import find
from lipdata.faces.geometry import Box
from lipdata.faces.model_files import FAN_WEIGHTS

_HOURGLASSES = 4
_BATCH = {"cpu": 2, "cuda": 32}
"""A CPU gains nothing from larger batches, and each frame in one takes memory."""


class FanLandmarker:
    """Runs on the GPU where there is one. It takes RGB, which it was trained on."""

    def __init__(self) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        weights = find(FAN_WEIGHTS)
        self._network = FAN(_HOURGLASSES)
        try:
            self._network.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        except Exception as error:  # torch.load fails in a different way for each kind of damage
            raise BackendError(
                f"{weights} does not hold FAN's weights. Replace it with {FAN_WEIGHTS.url}."
            ) from error
        self._network.to(self._device).eval()

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels], box: Box) -> Floats:
        centre = np.array([box.centre.real, box.centre.imag - box.side * utils.CENTER_Y_OFFSET])
        scale = 2 * box.side / utils.REFERENCE_SCALE
        faces = torch.from_numpy(np.stack([utils.crop(image, centre, scale) for image in images]))
        found = []
        for batch in faces.permute(0, 3, 1, 2).split(_BATCH[self._device]):
            # TF32 moves some points, and a clip must not depend on the machine.
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                heatmaps = self._network(batch.to(self._device).float() / 255)[-1]
            found.append(
                utils.get_preds_fromhm(heatmaps.contiguous().cpu().numpy(), centre, scale)[1]
            )
        return np.concatenate(found) @ np.array([1, 1j])
