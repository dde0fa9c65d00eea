"""What Mandarin's initials and finals look like from the front. docs/vocabulary.md has the tables.

The groups follow where each sound is made. The numbers are this project's estimates.
"""

import math
from functools import cache
from typing import NamedTuple

from lipdata.vocabulary.pinyin import Syllable


class Initial(NamedTuple):
    """Initials that look the same."""

    sounds: tuple[str, ...]
    looks: str
    place: tuple[float, float, float, float]
    """Lip closure, lip on teeth, jaw closure and pout, each scaled by how well it shows."""


class Final(NamedTuple):
    """Finals that look the same."""

    sounds: tuple[str, ...]
    path: str
    """The `SHAPES` of its start, middle and end."""

    @property
    def looks(self) -> str:
        names = [SHAPES[shape].name for shape in self.path]
        return " > ".join(name for at, name in enumerate(names) if names[at - 1 : at] != [name])


class Shape(NamedTuple):
    name: str
    opening: float
    rounding: float
    """How rounded the lips are. Below zero they are spread."""


class Viseme(NamedTuple):
    initial: Initial
    final: Final


INITIALS = (
    Initial(("b", "p", "m"), "lips close", (1, 0, 0.3, 0)),
    Initial(("f",), "lip touches teeth", (0.6, 0.6, 0.3, 0)),
    Initial(("d", "t", "n", "l"), "tongue tip, teeth apart", (0, 0, 0.18, 0)),
    Initial(("g", "k", "h"), "hidden, jaw open", (0, 0, 0.05, 0)),
    Initial(("j", "q", "x"), "teeth near, lips flat", (0, 0, 0.28, 0.05)),
    Initial(("zh", "ch", "sh", "r"), "teeth near, lips pushed out", (0, 0, 0.3, 0.2)),
    Initial(("z", "c", "s"), "teeth together", (0, 0, 0.36, 0)),
    Initial(("",), "no initial", (0, 0, 0, 0)),
)
SHAPES = {
    "a": Shape("open", 1, 0),
    "e": Shape("half open", 0.5, 0),
    "i": Shape("spread", 0.15, -0.25),
    "n": Shape("narrow", 0.25, 0),
    "o": Shape("round", 0.5, 0.7),
    "u": Shape("pursed", 0.1, 1),
}
FINALS = (
    Final(("a",), "aaa"),
    Final(("ai",), "aai"),
    Final(("an", "ang"), "aan"),
    Final(("ao",), "aau"),
    Final(("e", "er"), "eee"),
    Final(("ei",), "eei"),
    Final(("en", "eng"), "een"),
    Final(("o", "uo", "io"), "uoo"),
    Final(("ou",), "oou"),
    Final(("ong", "iong"), "uuo"),
    Final(("i", "-i"), "iii"),
    Final(("ia",), "iaa"),
    Final(("ie",), "iee"),
    Final(("iao",), "iau"),
    Final(("iou",), "iou"),
    Final(("ian",), "ien"),
    Final(("iang",), "ian"),
    Final(("in", "ing"), "iin"),
    Final(("u", "v"), "uuu"),
    Final(("ua",), "uaa"),
    Final(("uai",), "uai"),
    Final(("uei",), "uei"),
    Final(("uan", "uang", "van"), "uan"),
    Final(("uen", "ueng", "vn"), "uen"),
    Final(("ve",), "uee"),
)
_INITIAL_OF = {sound: group for group in INITIALS for sound in group.sounds}
_FINAL_OF = {sound: group for group in FINALS for sound in group.sounds}
_PER_SHAPE = 0.5


def viseme(syllable: Syllable) -> Viseme:
    initial, final = syllable.sounds()
    return Viseme(_INITIAL_OF[initial], _FINAL_OF[final])


@cache
def distance(first: Viseme, second: Viseme) -> float:
    """0 for syllables that look the same; about 1 where only one closes the lips."""
    shapes = zip(first.final.path, second.final.path, strict=True)
    return math.dist(first.initial.place, second.initial.place) + _PER_SHAPE * sum(
        math.dist(SHAPES[one][1:], SHAPES[other][1:]) for one, other in shapes
    )


def contrast(first: Syllable, second: Syllable) -> str:
    """In words, what does or does not tell two syllables apart."""
    if first.letters == second.letters:
        return f"{first}/{second}: " + ("the same" if first == second else "tones are invisible")
    remarks = []
    for (one, looks), (other, other_looks) in zip(_parts(first), _parts(second), strict=True):
        if looks != other_looks:
            ours, theirs = f"{one} ({looks})", f"{other} ({other_looks})"
            remarks.append(f"{ours.strip()} against {theirs.strip()}")
        elif one != other:
            remarks.append(f"{one} and {other} look the same ({looks})")
    return f"{first}/{second}: {', '.join(remarks) or 'the same'}"


def _parts(syllable: Syllable) -> list[tuple[str, str]]:
    """Its initial and its final, each with how it looks."""
    (initial, final), seen = syllable.sounds(), viseme(syllable)
    return [(initial, seen.initial.looks), (final.replace("v", "ü"), seen.final.looks)]
