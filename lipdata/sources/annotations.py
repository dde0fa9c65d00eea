"""What Praat, ELAN and Audacity have in common: tiers, pauses, and a video of the same name."""

import re
from collections.abc import Collection, Mapping

from lipdata.sources.evidence import Evidence, mostly
from lipdata.sources.times import is_time
from lipdata.tables.reading import Row

_WORD_TIER = re.compile(
    r"(?:(.+?) - |.+[-_ ])?(?:words?|labels?|ort(?:-mau)?|词|词语|单词|汉字)(?:@(.+))?",
    re.IGNORECASE,
)
"""The Montreal Forced Aligner writes `alice - words`, and ELAN's users `words@alice`."""
_PAUSE = re.compile(r"sil|sp|spn|silent|silence|<[^>]*>|[#?_-]?", re.IGNORECASE)


def is_pause(text: str) -> bool:
    """Praat's tables give an empty interval as `?`."""
    return _PAUSE.fullmatch(text) is not None


def word_tiers(tiers: Mapping[str, Collection[str]], evidence: Evidence) -> dict[str, str | None]:
    """Choose the tiers that hold the words, each with the speaker that its name gives.

    Raises `ValueError` if that is unclear.
    """
    texts = {name: {text for text in tiers[name] if not is_pause(text)} for name in tiers}
    filled = [name for name in tiers if texts[name]]
    named = {name: found[1] or found[2] for name in filled if (found := _WORD_TIER.fullmatch(name))}
    if len(named) == 1 or (named and all(named.values())):
        return named
    known = [name for name in filled if mostly(evidence.is_word, texts[name])]
    for candidates in (filled, known[:1]):
        if len(candidates) == 1:
            return {candidates[0]: None}
    if not filled:
        raise ValueError("No interval is labelled. Label each word")
    raise ValueError(
        f"Any of the tiers {', '.join(filled)} may hold the words. Call that one `words`"
    )


def headerless_rows(text: str) -> list[Row]:
    """Read ELAN's `TIER, PARTICIPANT, times, text` or Audacity's `start, end, text` rows."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.startswith(("#", '"#', "\\")):
            continue
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        first = next((at for at, cell in enumerate(cells[:3]) if _is_exact_time(cell)), None)
        if first is None:
            return []
        # ELAN gives the start in each ticked format, then the end in each.
        alike = (cell for cell in cells[first + 1 : -1] if _is_exact_time(cell))
        end = next((cell for cell in alike if cell.count(":") == cells[first].count(":")), None)
        if end is None:
            return []
        found = dict(zip(("tier", "speaker"), cells[:first], strict=False))
        found |= {"start": cells[first], "end": end, "annotation": cells[-1]}
        rows.append(Row(number, {name: cell for name, cell in found.items() if cell}))
    return rows


def _is_exact_time(cell: str) -> bool:
    """A whole number could be milliseconds, or a participant."""
    return is_time(cell) and not cell.isdigit()
