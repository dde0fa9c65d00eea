"""The small JSON files that shards cannot rebuild. Each holds its own checksum, and has a spare."""

import json
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from lipdata.disk.files import write_json
from lipdata.errors import DatasetError, LipdataError, quoted

FORMAT_VERSION = 2
SPARE_FOLDER = "spare"

_Record = TypeVar("_Record")


class DamagedFileError(DatasetError):
    def __init__(self, path: Path, cause: object = None) -> None:
        super().__init__(
            f"{path} is missing, damaged or not lipdata's{f' ({cause})' if cause else ''}. "
            f"Run `lipdata verify {quoted(path.parent)} --repair`, or restore it from a copy."
        )


def write(path: Path, record: object, indent: int | None = 1) -> None:
    """`record` is a dataclass. Its `version` is replaced by this release's."""
    content = {f"lipdata_{path.stem}": FORMAT_VERSION, **msgspec.to_builtins(record)}
    del content["version"]
    write_json(path, content | {"seal": _seal(content)}, indent)


def read_as(path: Path, kind: type[_Record]) -> _Record:
    """The dataclass gets the file's format `version`, and its defaults for newer fields."""
    version, content = _read(path)
    try:
        return msgspec.convert(content | {"version": version}, kind)
    except (msgspec.ValidationError, LipdataError) as error:
        raise DamagedFileError(path, error) from error


def _read(path: Path) -> tuple[int, dict[str, Any]]:
    """The format version, and the content."""
    try:
        content = json.loads(path.read_bytes())
        version, seal = content[f"lipdata_{path.stem}"], content.pop("seal", None)
        is_newer = version > FORMAT_VERSION
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedFileError(path) from error
    if is_newer:
        raise DatasetError(
            f"{path} has format version {version}, which is newer than this lipdata reads "
            f"({FORMAT_VERSION}). Upgrade lipdata."
        )
    if seal != _seal(content):
        raise DamagedFileError(path)
    del content[f"lipdata_{path.stem}"]
    return version, content


def _seal(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def was_written(path: Path) -> bool:
    return path.exists() or _spare(path).exists()


def is_damaged(path: Path) -> bool:
    try:
        if was_written(path):
            _read(path)
    except DamagedFileError:
        return True
    return False


def intact_copy(path: Path) -> Path:
    """The file, or its spare if it is damaged."""
    if not is_damaged(path):
        return path
    if not _spare(path).exists() or is_damaged(_spare(path)):
        raise DatasetError(f"{path} is damaged and has no intact spare. Restore it from a copy.")
    return _spare(path)


def _spare(path: Path) -> Path:
    return path.parent / SPARE_FOLDER / path.name
