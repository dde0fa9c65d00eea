"""The one way in which speakers' names are compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

_SPEAKER_WORD = re.compile(r"^(speaker|spkr?|sp)(?=<)")
_HANZI = re.compile("[\u3400-\u9fff]")
_NAME_PARTS = re.compile(r"[\u3400-\u9fff]|\d+|[^\W\d_\u3400-\u9fff]+")
_MOST_READINGS = 64
_MOST_PARTS_IN_A_NAME = 5


@lru_cache(maxsize=2**16)
def speaker_key(name: str) -> str:
    """The same for `S01`, `s1`, `s_1` and `speaker 1`, and for `Li Ming` and `liming`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    text = re.sub(r"\d+", lambda digits: f"<{digits[0].lstrip('0')}>", plain)
    key = "".join(letter for letter in text if unicodedata.category(letter)[0] not in "PZC")
    return _SPEAKER_WORD.sub("s", key) or name


def romanised_keys(name: str) -> set[str]:
    """The keys of a hanzi name's pinyin spellings: `zhangsan` and `sanzhang` for 张三.

    These only suggest the same person, since 章三 is spelt so too.
    """
    if not _HANZI.search(name):
        return set()
    import pypinyin  # Its dictionaries are slow to load.

    pieces = pypinyin.pinyin(list(name), pypinyin.Style.NORMAL, heteronym=True)
    first = next(position for position, sign in enumerate(name) if _HANZI.match(sign))
    last = max(position for position, sign in enumerate(name) if _HANZI.match(sign))
    spellings = set()
    for parts in islice(product(*pieces), _MOST_READINGS):
        surname_last = (
            *parts[:first],
            *parts[first + 1 : last + 1],
            parts[first],
            *parts[last + 1 :],
        )
        for text in map("".join, (parts, surname_last)):
            spellings |= {re.sub("(?<=[ln])v", umlaut, text) for umlaut in ("v", "u", "ü", "yu")}
    return set(map(speaker_key, spellings))


def names_in(text: str) -> Iterator[str]:
    """Every piece of a path or a message that could be a name. A bare number is not one."""
    parts = _NAME_PARTS.findall(unicodedata.normalize("NFKC", text))
    for first, count in product(range(len(parts)), range(1, _MOST_PARTS_IN_A_NAME + 1)):
        name = "_".join(parts[first : first + count])
        if any(map(str.isalpha, name)):
            yield name


def natural_order(name: str) -> str:
    """A sort key that puts s2 before s10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
