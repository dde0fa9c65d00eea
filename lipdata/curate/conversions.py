"""The `convert` command: which of three conversions is meant, and which options each takes."""

from dataclasses import dataclass, fields
from pathlib import Path

import lipdata
from lipdata.disk.locations import is_remote, located
from lipdata.errors import DatasetError, OptionError, listing
from lipdata.store import checksummed_json
from lipdata.store.metadata import METADATA_FILE

NPZ = "npz"


@dataclass(frozen=True)
class Conversion:
    """The command's options. None means that one was not given."""

    format: str | None = None
    compress: bool | None = None
    audio: bool | None = None
    shard_clips: int | None = None
    split_name: str | None = None
    workers: int | None = None

    def run(self, source: Path, output: Path) -> "lipdata.Dataset | lipdata.Outcome | int":
        """Returns the copy of a dataset, the outcome of an import, or the clips exported."""
        is_dataset = checksummed_json.was_written(located(source) / METADATA_FILE)
        if not (is_dataset or _holds_crops(located(source))):
            raise DatasetError(
                f"{source} is neither a dataset (it has no {METADATA_FILE}) nor a folder of "
                "LABEL/SPLIT/STEM.npz files. Check the order of the arguments. To crop videos, "
                "use `lipdata prepare`."
            )
        if self.format == NPZ:
            if not is_dataset:
                raise OptionError(f"{source} holds .npz files already. Leave out --format npz.")
            self._allow("Exporting .npz files", "split_name")
            return lipdata.export_npz(source, output, self.split_name)
        storage = lipdata.Storage(self.format, self.compress, self.audio)
        if not is_dataset:
            self._allow("Importing .npz files", "compress", "workers")
            return lipdata.import_npz(source, output, storage, lipdata.Execution(self.workers))
        self._allow("Copying a dataset", "compress", "audio", "shard_clips", "split_name")
        return lipdata.convert(
            source, output, storage, shard_clips=self.shard_clips, split_name=self.split_name
        )

    def _allow(self, action: str, *names: str) -> None:
        given = {
            field.name: value
            for field in fields(self)
            if field.name not in ("format", *names)
            if (value := getattr(self, field.name)) is not None
        }
        if flags := [
            f"--{'no-' * (value is False)}{name.replace('_', '-')}" for name, value in given.items()
        ]:
            raise OptionError(f"{action} does not use {listing(flags)}. Leave that out.")


def _holds_crops(folder: Path) -> bool:
    """Whether it is laid out as the TCN trainer's. Other folders may hold `.npz` files too."""
    from lipdata.sources.names import split_named  # A copy needs none of `sources`.

    files = () if is_remote(folder) else folder.glob("*/*/*.[nN][pP][zZ]")
    return any(split_named(file.parent.name) for file in files)
