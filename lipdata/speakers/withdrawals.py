"""Recognising the names of people who have withdrawn, from digests that do not spell them."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from lipdata.speakers.names import names_in, romanised_keys, speaker_key
from lipdata.speakers.roster import Person, Roster


@dataclass
class Withdrawal:
    """One person who has withdrawn."""

    digests: list[str]
    """The digests of each spelling, of its key, and of the keys of its pinyin."""
    prefix: str = ""
    """What a `merge` put before the name after the digests were made."""
    admitted_as: str | None = None
    """Their name, once they have agreed again. The digests then recognise their other names."""

    @classmethod
    def of(cls, spellings: Iterable[str]) -> "Withdrawal":
        digests = set()
        for name in spellings:
            digests |= {_digest("spelling", name), _digest("key", speaker_key(name))}
            digests |= {_digest("pinyin", key) for key in romanised_keys(name)}
        return cls(sorted(digests))

    def is_over(self, roster: Roster) -> bool:
        return self.admitted_as is not None and roster.find(self.admitted_as) is not None

    def is_named(self, name: str) -> bool:
        """Whether `name` is one of this person's own, and does not merely sound like one."""
        key = speaker_key(name.removeprefix(self.prefix))
        return name.startswith(self.prefix) and _digest("key", key) in self.digests


class Withdrawn:
    """Everyone who has withdrawn. A name on the roster is taken to be that person's instead."""

    def __init__(self, withdrawals: Iterable[Withdrawal], roster: Roster) -> None:
        self._roster = roster
        self._digests: dict[str, set[str]] = {}
        self._over = []
        for withdrawal in withdrawals:
            if withdrawal.is_over(roster):
                self._over.append(withdrawal)
            else:
                self._digests.setdefault(withdrawal.prefix, set()).update(withdrawal.digests)
        self.includes = lru_cache(maxsize=2**16)(self._includes)

    def __bool__(self) -> bool:
        return bool(self._digests)

    def readmitted(self, name: str) -> Person | None:
        """The person who had this name before they withdrew, and who is on the roster again."""
        names = (found.admitted_as for found in self._over if found.is_named(name))
        return next(map(self._roster.find, filter(None, names)), None)

    def are_named_in(
        self,
        source: str,
        label: str | None,
        detail: str | None,
        extra: Mapping[str, str] | None,
        speaker_prefix: str = "",
    ) -> bool:
        """Whether the path, rejection or further columns of a take without a speaker name one."""
        path = source.replace(label, "/") if label else source
        paths_in_detail = re.findall(r"\S*[/_\\]\S*|'[^']*'", detail or "")
        texts = path, *paths_in_detail, *(extra or {}).values()
        return any(
            self.includes(speaker_prefix + name) for text in texts for name in names_in(text)
        )

    def _includes(self, name: str) -> bool:
        if self._roster.lists(name):
            return False
        is_unknown = self._roster.find(name) is None
        for prefix, digests in self._digests.items():
            bare = name.removeprefix(prefix)
            wanted = {_digest("spelling", bare)}
            if is_unknown:
                wanted |= {_digest(kind, speaker_key(bare)) for kind in ("key", "pinyin")}
                wanted |= {_digest("key", key) for key in romanised_keys(bare)}
            if name.startswith(prefix) and wanted & digests:
                return True
        return False


def _digest(kind: str, text: str) -> str:
    return hashlib.sha256(f"{kind}:{text}".encode(errors="replace")).hexdigest()[:16]
