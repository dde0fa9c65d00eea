"""How the roster's attributes, such as sex or dialect, are spread over the sides."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pyarrow as pa

from lipdata.speakers.attributes import UNKNOWN, attribute_groups
from lipdata.speakers.names import natural_order
from lipdata.speakers.roster import Roster
from lipdata.store.index import tuples

MAX_GROUPS = 12
_FEW_PEOPLE = 4
"""With at least this many people, a column that differs for everyone is taken to be private."""


@dataclass(frozen=True)
class Share:
    speakers: int
    clips: int


Spread = dict[str, dict[str | None, Share]]
"""By value, and then by side. The side None stands for the whole dataset."""


def spread_attributes(roster: Roster, table: pa.Table) -> dict[str, Spread]:
    """The spread of each attribute, by its name."""
    rows = tuples(table, ("speaker", "split"))
    clips = Counter((roster.code(name), side) for name, side in rows if name)
    spreads = {}
    for name in roster.attribute_names():
        groups = attribute_groups(roster, name)
        cells: defaultdict[str, defaultdict[str | None, Counter[str]]]
        cells = defaultdict(lambda: defaultdict(Counter))
        for (code, side), count in clips.items():
            for place in {side, None}:
                cells[groups[code]][place][code] += count
        known = cells.keys() - {UNKNOWN}
        people = {code for value in known for code in cells[value][None]}
        is_personal = len(known) == len(people) >= _FEW_PEOPLE
        if 0 < len(known) <= MAX_GROUPS and not is_personal:
            spreads[name] = {
                value: {side: Share(len(own), own.total()) for side, own in cells[value].items()}
                for value in sorted(cells, key=lambda text: (text == UNKNOWN, natural_order(text)))
            }
    return spreads
