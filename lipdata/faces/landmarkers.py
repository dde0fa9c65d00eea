"""Loading the registry's detectors and landmarkers, and getting their files beforehand."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from lipdata.errors import BackendError, install_advice
from lipdata.faces import downloads
from lipdata.faces.model_files import ModelFile
from lipdata.faces.registry import DEFAULT_LANDMARKER, LANDMARKERS

if TYPE_CHECKING:
    from lipdata.faces.interfaces import Detector, Landmarker

logger = logging.getLogger(__name__)


def load_landmarker(name: str) -> "Landmarker":
    """Load it and run it once, so that a broken backend shows here and not as a bad clip."""
    spec = LANDMARKERS[name]
    downloads.fetch(spec.files)
    with _explained(name):
        from lipdata.faces.geometry import Box  # `fetch_models` needs no decoder.

        landmarker: Landmarker = resolve_name(spec.implementation)()
        blank = np.zeros((64, 64, 3) if spec.colour else (64, 64), np.uint8)
        landmarker([blank], Box(32 + 32j, 32))
    return landmarker


def load_detector(landmarker: str) -> "Detector":
    """The one that goes with this landmarker."""
    with _explained(landmarker):
        return resolve_name(LANDMARKERS[landmarker].detector.implementation)()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except BackendError:
        raise
    except Exception as error:
        extra = LANDMARKERS[name].extra
        remedy = install_advice(extra) if extra else "Run `lipdata doctor`."
        raise BackendError(f"The {name} landmarker does not run ({error!r}). {remedy}") from error


def fetch_models(landmarker: str = DEFAULT_LANDMARKER) -> list[ModelFile]:
    """Do once, before any worker starts, what each of them would otherwise do at the same time.

    Returns the files that are there. Without those of the fallback it only warns.
    """
    spec = LANDMARKERS[landmarker]
    downloads.fetch(spec.files)
    if any(file.is_converted and not downloads.converted(file).exists() for file in spec.files):
        logger.info("Converting the landmark model and compiling its kernel (once).")
        load_landmarker(landmarker)
    try:
        return [*spec.files, *(fetch_models(spec.fallback) if spec.fallback else ())]
    except BackendError as error:
        logger.warning("Turned or covered faces cannot be followed yet. %s", error)
        return list(spec.files)


def usable_landmarker(names: Sequence[str] = (DEFAULT_LANDMARKER, "mesh")) -> str:
    """The first of `names` whose files are on disk, or else the very first."""
    present = (name for name in names if all(map(downloads.on_disk, LANDMARKERS[name].files)))
    return next(present, names[0])
