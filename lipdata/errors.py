"""The errors that a user can act on. Each message names the culprit and the remedy."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum


def quoted(argument: object) -> str:
    """A path or name as it must be typed in a command that a message suggests."""
    text = str(argument)
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def listing(names: Sequence[str], most: int = 6) -> str:
    """Join names as `a, b and c`, and count those beyond `most`."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else [*names]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def install_advice(extra: str) -> str:
    """A sentence that ends in the command that adds one of lipdata's extras to this Python.

    The command names the extra's libraries and not lipdata, so it is right in any folder, and
    whether lipdata came from a checkout, a URL or a wheel that has since been deleted.
    """
    libraries = " ".join(f'"{library}"' for library in sorted(set(_libraries_of(extra))))
    return f"Install the `{extra}` extra: {quoted(sys.executable)} -m pip install {libraries}"


def _libraries_of(extra: str) -> Iterator[str]:
    from importlib import metadata  # It is slow to import, and only a failure needs it.

    for line in metadata.requires("lipdata") or ():
        requirement, _, condition = line.partition(";")
        if condition.strip() != f'extra == "{extra}"':
            continue
        if included := re.fullmatch(r"lipdata\[(.+)]", requirement):
            for name in included[1].split(","):
                yield from _libraries_of(name)
        else:
            yield requirement


class LipdataError(Exception):
    """The input or the installation is unusable. The command line prints it and exits 1."""


class OptionError(LipdataError):
    """An option is wrong, or does not apply to what was asked. The command line exits 2."""


class SourceError(LipdataError):
    """The recordings cannot be listed: no videos, an unclear layout, an unreadable manifest."""


class DatasetError(LipdataError):
    """A dataset is missing, damaged, locked, or made with other settings."""


class BackendError(LipdataError):
    """A landmark model or the library behind it is missing or broken."""


class QuestionError(LipdataError):
    """Only the user can decide, so nothing has changed. `answer` names the argument that agrees."""

    answer = "yes"

    def __init__(self, situation: str, question: str, remedy: str) -> None:
        super().__init__(f"{situation}\n{remedy}")
        self.situation, self.question, self.remedy = situation, question, remedy
        self.summary = f"{situation.splitlines()[0]} {question}"


class SharedSpeakersError(QuestionError):
    """Two sources use the same speakers' names, and only the user knows if they are the same."""

    answer = "same_speakers"

    def __init__(self, source: str, names: list[str]) -> None:
        super().__init__(
            f"{source} reuses the speaker names {listing(names, 8)}.",
            "Are they the same people?",
            "If they are the same people, add --same-speakers. If not, keep them apart with, for "
            "example, --speaker-prefix lab2-",
        )


class LargeChangeError(QuestionError):
    """A change that is more often a slip than meant, such as one that empties a word."""

    def __init__(self, concerns: list[str], changes: Sequence[str] = ()) -> None:
        shown = [*changes[:10], f"and {len(changes) - 10} more"] if changes[11:] else changes
        super().__init__(
            "\n  ".join([f"This would {listing(concerns)}.", *shown]),
            "Go on?",
            "Nothing has changed. To go on, add --yes.",
        )


class Reason(StrEnum):
    """Why one input gave no clip."""

    BAD_ROW = "bad_row"
    NO_LABEL = "no_label"
    MISSING = "missing"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"
    BAD_SPAN = "bad_span"
    NO_FACE = "no_face"
    FACE_LOST = "face_lost"
    CUT = "cut"
    INACCESSIBLE = "inaccessible"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    NEEDS_MODEL = "needs_model"
    NO_MOUTH = "no_mouth"
    WITHDRAWN = "withdrawn"
    LOST = "lost"


PASSING_REASONS = (
    Reason.MISSING,
    Reason.INACCESSIBLE,
    Reason.CRASHED,
    Reason.TIMED_OUT,
    Reason.NEEDS_MODEL,
    Reason.LOST,
)
"""These causes lie outside the file, so the next `prepare` tries the file again."""


class ClipError(LipdataError):
    """One input gives no clip. `prepare` records it and goes on."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

    @classmethod
    def of(cls, error: Exception) -> "ClipError":
        """Turn whatever went wrong with one input into a reason and a message for the user."""
        if isinstance(error, ClipError):
            return error
        if isinstance(error, FileNotFoundError):
            return cls(Reason.MISSING, "There is no such file. Check the path, or the link.")
        if isinstance(error, OSError):
            cause = error.strerror or error
            return cls(Reason.INACCESSIBLE, f"It cannot be read ({cause}). Fix that and run again.")
        return cls(Reason.CRASHED, f"It met a fault in lipdata ({error!r}). Please report it.")
