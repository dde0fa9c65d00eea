"""The `split` command: which of its five operations is meant, and which options each takes."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from lipdata import splits
from lipdata.errors import OptionError, listing
from lipdata.splits.options import SplitOptions
from lipdata.splits.overview import Overview
from lipdata.store.dataset import Dataset

logger = logging.getLogger(__name__)

_FLAGS = {"imported": "import", "list_all": "list", "leave_one_out": "leave-one-speaker-out"}
_NAMING = {"name", "export", "pseudonyms", "overwrite"}
"""With only these options, an export describes a split that is there, and changes nothing."""
_OPERATIONS = {
    "list_all": set[str](),
    "use": set[str](),
    "drop": {"yes"},
    "imported": _NAMING | {"by", "freeze", "redo"},
}
"""The options that each operation takes. If none is named, a split is made or updated."""
_NEEDS = {"yes": "drop", "pseudonyms": "export", "overwrite": "export"}


@dataclass(frozen=True)
class Dropped:
    dropped: str
    current: str | None


@dataclass(frozen=True)
class SplitRequest:
    """The command's options. One that does not apply to the operation is an `OptionError`."""

    dividing: SplitOptions = field(default_factory=SplitOptions)
    name: str | None = None
    groups: Path | None = None
    freeze: bool = False
    redo: bool = False
    imported: Path | None = None
    export: Path | None = None
    pseudonyms: bool = False
    overwrite: bool = False
    use: str | None = None
    drop: str | None = None
    yes: bool = False
    list_all: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From one flat mapping, which also holds the fields of `SplitOptions`."""
        own = dict(options)
        dividing = {option.name: own.pop(option.name) for option in fields(SplitOptions)}
        return cls(SplitOptions(**dividing), **own)

    def __post_init__(self) -> None:
        given = self._given()
        for operation in filter(given.__contains__, _OPERATIONS):
            if unused := given - {operation} - _OPERATIONS[operation]:
                flags = listing(sorted(map(_flag, unused)))
                raise OptionError(f"{_flag(operation)} cannot be combined with {flags}.")
        for option, needed in _NEEDS.items():
            if option in given and needed not in given:
                raise OptionError(f"{_flag(option)} applies only with {_flag(needed)}.")

    def _given(self) -> set[str]:
        return {
            option.name
            for options in (self, self.dividing)
            for option in fields(options)
            if option.name != "dividing" and getattr(options, option.name) is not option.default
        }

    def run(self, dataset: Path) -> Overview | list[Overview] | Dropped:
        if self.list_all:
            return splits.describe_splits(Dataset(dataset))
        if self.use is not None:
            return splits.use_split(dataset, self.use)
        if self.drop is not None:
            return Dropped(self.drop, splits.drop_split(dataset, self.drop, yes=self.yes))
        if self.export is None:
            return self._made(dataset)
        from lipdata.tables.writing import check_output  # Only an export needs the table writers.

        check_output(self.export, self.overwrite)
        if self._given() <= _NAMING and (data := Dataset(dataset, self.name)).split_name:
            overview = splits.describe_split(data)
        else:
            overview = self._made(dataset)
        rows = splits.export_split(
            dataset,
            self.export,
            split_name=overview.name,
            pseudonyms=self.pseudonyms,
            overwrite=self.overwrite,
        )
        logger.info("Wrote %d clips to %s.", rows, self.export)
        return overview

    def _made(self, dataset: Path) -> Overview:
        name, freeze, redo = self.name, self.freeze, self.redo
        if self.imported:
            return splits.import_split(
                dataset, self.imported, name=name, by=self.dividing.by, freeze=freeze, redo=redo
            )
        return splits.make_split(
            dataset, self.dividing, name=name, groups=self.groups, freeze=freeze, redo=redo
        )


def _flag(option: str) -> str:
    return f"--{_FLAGS.get(option, option)}"
