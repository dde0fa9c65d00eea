"""A page's text in Chinese and English. `shell/phrases.js` shows the one that the browser prefers.

A page keeps its phrases in a TOML file, and `{name}` in one is filled in when it is shown:

    [progress]
    en = "{done} of {owed} takes"
    zh = "已录 {done} 条，共 {owed} 条"
"""  # noqa: RUF002

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "zh")
_SHARED = Path(__file__).with_name("shell") / "phrases.toml"

Phrases = dict[str, dict[str, str]]
"""By dotted name, such as `flag.dark`, and then by language."""


def read_phrases(*files: Path) -> Phrases:
    """Those of the files, and the shared ones: `flag.*`, `reason.*` and `error.*`."""
    tables = (tomllib.loads(file.read_text(encoding="utf-8")) for file in (_SHARED, *files))
    return dict(phrase for table in tables for phrase in _flatten(table, ()))


def _flatten(table: dict[str, Any], names: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str]]]:
    if any(isinstance(value, str) for value in table.values()):
        yield ".".join(names), table
    else:
        for name, inner in table.items():
            yield from _flatten(inner, (*names, name))
