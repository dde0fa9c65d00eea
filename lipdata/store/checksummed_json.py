"""The small JSON files that shards cannot rebuild. Each holds its own checksum, and has a spare."""

import json
import zlib
from pathlib import Path
from typing import Any

from lipdata.disk.files import write_json
from lipdata.errors import DatasetError, quoted

FORMAT_VERSION = 2
SPARE_FOLDER = "spare"


class DamagedFileError(DatasetError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is missing, damaged or not lipdata's. "
            f"Run `lipdata verify {quoted(path.parent)} --repair`, or restore it from a copy."
        )


def write(path: Path, content: dict[str, Any], indent: int | None = 1) -> None:
    content = {f"lipdata_{path.stem}": FORMAT_VERSION, **content}
    write_json(path, content | {"seal": _seal(content)}, indent)


def read(path: Path) -> tuple[int, dict[str, Any]]:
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
            read(path)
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
