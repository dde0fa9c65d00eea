"""Grouping people by an attribute of the roster, to balance a split or describe it."""

import re
import unicodedata

import numpy as np

from lipdata.errors import DatasetError, listing
from lipdata.speakers.roster import Roster

UNKNOWN = "unknown"
_NUMBER = re.compile(r"\d+(\.\d+)?(e\+?\d{1,2})?")
_MOST_NUMBERS, _RANGES = 4, 3
_SEXES = {
    **dict.fromkeys(("m", "male", "man", "男", "男性"), "male"),
    **dict.fromkeys(("f", "female", "woman", "女", "女性"), "female"),
}


def attribute_groups(roster: Roster, name: str) -> dict[str, str]:
    """Each code's group. Case is ignored, and numbers such as ages fall into three ranges."""
    values = {
        person.code: unicodedata.normalize("NFKC", value).casefold()
        for person in roster
        for column, value in person.attributes.items()
        if column.casefold() == name.casefold()
    }
    distinct = set(values.values())
    if distinct <= _SEXES.keys():
        values = {code: _SEXES[value] for code, value in values.items()}
    elif len(distinct) > _MOST_NUMBERS and all(map(_NUMBER.fullmatch, distinct)):
        values = _in_ranges({code: float(value) for code, value in values.items()})
    return {person.code: values.get(person.code, UNKNOWN) for person in roster}


def check_attribute(roster: Roster, name: str) -> None:
    names = roster.attribute_names()
    if name.casefold() not in map(str.casefold, names):
        raise DatasetError(
            f"The roster has no column {name!r}; it has {listing(names) or 'none'}. "
            "Add it with `lipdata speakers DATASET --export FILE`, and then --import."
        )


def _in_ranges(numbers: dict[str, float]) -> dict[str, str]:
    values = np.array(list(numbers.values()))
    ranges = np.searchsorted(np.quantile(values, np.arange(1, _RANGES) / _RANGES), values)
    names = {
        one: f"{values[ranges == one].min():g} to {values[ranges == one].max():g}"
        for one in set(ranges)
    }
    return {code: names[one] for code, one in zip(numbers, ranges, strict=True)}
