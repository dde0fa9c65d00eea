"""The calibration file in a run's folder."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from lipdata.disk.files import write_json
from lipdata.errors import quoted
from lipmodels.calibration.record import Calibration
from lipmodels.results import FORMAT_VERSION, RunError, read_record, weights_digest

CALIBRATION_FILE = "calibration.json"
_VERSION_KEY = "lipdata_calibration"


@dataclass(frozen=True)
class StoredCalibration:
    weights: str
    """SHA-256 of the weights that it is true of."""
    dataset: str
    """Where its clips were, so that `export --int8` can find them."""
    calibration: Calibration

    def save(self, folder: Path) -> None:
        content = {_VERSION_KEY: FORMAT_VERSION, **msgspec.to_builtins(self)}
        write_json(folder / CALIBRATION_FILE, content)


def read_stored(folder: Path) -> StoredCalibration | None:
    """None if the run has none, or has other weights by now."""
    if not (path := folder / CALIBRATION_FILE).exists():
        return None
    try:
        stored = read_record(path, StoredCalibration, _VERSION_KEY)
    except RunError as error:
        raise RunError(
            f"{path} is damaged, or is from a newer lipdata. Write it again with "
            f"`lipdata calibrate {quoted(folder)} DATASET`."
        ) from error
    return stored if stored.weights == weights_digest(folder) else None


def read_calibration(folder: Path) -> Calibration | None:
    stored = read_stored(folder)
    return stored.calibration if stored else None
