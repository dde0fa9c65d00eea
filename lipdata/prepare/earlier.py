"""Another dataset's stored landmarks, so that a second crop size needs no tracking."""

from functools import lru_cache
from pathlib import Path

from lipdata.clip import Crop
from lipdata.store.description import DESCRIPTION_FILE


class EarlierCrops:
    def __init__(self, dataset: Path) -> None:
        from lipdata.store.dataset import Dataset  # other workers never load pyarrow

        self._data = Dataset(dataset)
        self._positions = {mark: position for position, mark in enumerate(self._data.footprints())}

    def get(self, mark: str) -> Crop | None:
        """The crop made from the material with this footprint, if there is one."""
        return self._data[self._positions[mark]] if mark in self._positions else None


@lru_cache(maxsize=1)
def _cached(dataset: Path, _commit_time: int) -> EarlierCrops:
    return EarlierCrops(dataset)


def earlier_crops(dataset: Path) -> EarlierCrops:
    return _cached(dataset, (dataset / DESCRIPTION_FILE).stat().st_mtime_ns)
