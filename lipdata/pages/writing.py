"""Writing a page as one file that works offline.

    write_page(path, Path(__file__).with_name("review.html"), title="Takes", takes=takes)

A template extends `base.html`, and can include the files beside it and those in `shell/`.
That of a page with a server extends `served.html`, and is passed `phrases`.
"""

import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from lipdata.disk.files import replacing
from lipdata.disk.locations import local
from lipdata.errors import LipdataError

_SHELL = Path(__file__).with_name("shell")
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-generator="lipdata">'


def _prose(message: str) -> Markup:
    """A message as the command line prints it, with its `commands` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message))))


_FILTERS: dict[str, Any] = {
    "prose": _prose,
    "thousands": "{:,}".format,
    "percent": "{:.1%}".format,
    "counted": lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
}


def check_page(path: Path) -> None:
    """Refuse a path that holds anything but an earlier page of ours."""
    if path.is_dir():
        raise LipdataError(f"{path} is a folder. Name a file, such as {path / 'page.html'}.")
    if path.exists() and not is_page(path):
        raise LipdataError(f"{path} exists and is not a page of lipdata's. Name another.")


def is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def write_page(path: Path, template: Path, *, title: str, **values: Any) -> None:
    check_page(path)
    page = render_page(template, title=title, **values)
    local(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(page)


def render_page(template: Path, *, title: str, **values: Any) -> bytes:
    """Every value is escaped. Hand data to a script with the `tojson` filter."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _SHELL]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= _FILTERS
    page = environment.get_template(template.name).render(title=title, **values)
    return page.encode("utf-8", "backslashreplace")
