"""Compiling functions with numba, and keeping the result for the next process."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from lipdata.disk.cache import cache_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """Like `numba.njit(cache=True)`, which fails where both package and home are read-only."""

    def compiled(function: _Function) -> _Function:
        with suppress(RuntimeError):  # numba raises it if it finds no folder to write to.
            return cast(_Function, numba.njit(cache=True, **options)(function))
        numba.config.CACHE_DIR = str(cache_folder() / "numba")  # type: ignore[attr-defined]
        with suppress(RuntimeError):
            return cast(_Function, numba.njit(cache=True, **options)(function))
        return cast(_Function, numba.njit(**options)(function))

    return compiled
