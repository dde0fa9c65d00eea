"""Checking the settings of recipes and models against their annotations."""

import difflib
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from lipdata.errors import LipdataError

_KINDS = {str: "a name", bool: "true or false", int: "a whole number", float: "a number"}


class ModelError(LipdataError):
    """There is no such model, or a setting of it is misspelt or impossible."""


def between(least: float, most: float) -> msgspec.Meta:
    return msgspec.Meta(ge=least, le=most, description=f"from {least:.10g} to {most:.10g}")


def check_settings(settings: Any, error: type[LipdataError]) -> None:
    """Give each field of a frozen dataclass its annotated type, or say what it must be."""
    for name, annotation in _annotations(settings.__class__).items():
        value = getattr(settings, name)
        value = value.item() if isinstance(value, np.generic) else value
        try:
            object.__setattr__(settings, name, msgspec.convert(value, annotation))
        except msgspec.ValidationError as cause:
            wanted = _in_words(annotation)
            raise error(f"The setting {name} must be {wanted}, not {value!r}.") from cause


def require_known(name: str, known: Iterable[str], kind: str) -> None:
    known = list(known)
    if name not in known:
        close = difflib.get_close_matches(name.lower(), known, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ModelError(f"There is no {kind} {name!r}. {hint}Choose from {', '.join(known)}.")


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _in_words(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f"one of {', '.join(map(str, get_args(annotation)))}"
    if get_origin(annotation) is Annotated:
        kind, limits = get_args(annotation)
        return f"{_KINDS.get(kind, '')} {limits.description}".strip()
    return _KINDS.get(annotation, "a list of names")
