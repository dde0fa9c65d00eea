"""What a folder or file name says: a split, a speaker, a take, or nothing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise

from lipdata.sources.records import Recording

_SPLITS = {
    "train": ("train", "training", "trn", "训练", "训练集"),
    "val": ("val", "valid", "validation", "dev", "验证", "验证集"),
    "test": ("test", "testing", "tst", "测试", "测试集"),
}
_SPLIT_OF = {spelling: split for split, spellings in _SPLITS.items() for spelling in spellings}
_SPEAKER_ID = re.compile(
    r"(s|sp|spk|spkr|speaker|sub|subj|subject|p|person|participant|talker|vol|volunteer|user"
    r"|id|f|m|说话人|志愿者|被试|受试者|发音人)[-_ ]?\d+\w{0,2}"
    r"|(speaker|subject|person|spk|说话人|志愿者)[-_ ]?\w+",
    re.IGNORECASE,
)
_TAKE = re.compile(
    r"(take|t|rep|repeat|trial|session|sess|day|run|part|batch|cam|camera)[-_ ]?\d+|第.{1,3}[次遍]",
    re.IGNORECASE,
)
_CAMERA_PREFIX = re.compile(
    r"(s?img|[sl]?vid|mvi|mov|dsc[fn]?|dji|pxl|gopr|gx|win|mvimg|trim|rpreplay|wx|mmexport|inshot"
    r"|video|movie|clip|file|rec|record|recording|capture|webcam|cam|camera|screen|screenrecording"
    r"|obs|zoom|gmt|whatsapp|wechat|output|out|sample|word|copy|untitled|new|frames?|train|val|test"
    r"|take|rep|repeat|trial|session|sess|day|run|part|batch|视频|录像|录制|微信视频|未命名)"
    r"[-\d ]*|[-\d .:T]*\d[-\d .:T]*|",
    re.IGNORECASE,
)
_NAME_OR_CAMERA = re.compile(r"(SAM|MAH|WP|G[HP]|[ACV])\d{3}|(SAM|WP|V)_\d{4}")
"""`Sam_01` is a person, and `SAM_0001` a camera."""
_SPEAKER_WORD = re.compile(r"^(speaker|spkr?|sp)(?=<)")
_SPACING = re.compile(r"(?<=\D)[\s_-]+|[\s_-]+(?=\D)")


def tidy(name: str) -> str:
    """One spelling for a name: macOS stores `é` as two characters where others store one."""
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _unspaced(name: str) -> str:
    return _SPACING.sub("", folded(name))


def respelt(
    names: Iterable[str], known: Iterable[str], key: Callable[[str], str] = _unspaced
) -> dict[str, str]:
    """One spelling, if possible a known one, for names that differ only in case or spacing."""
    known = dict.fromkeys(known)
    spellings = {key(name): name for name in reversed(known)}
    return {
        name: name if name in known else spellings.setdefault(key(name), name) for name in names
    }


def speaker_key(name: str) -> str:
    """The same for `S01`, `s1`, `s_1` and `speaker 1`, and for `Li Ming` and `liming`."""
    text = re.sub(r"\d+", lambda digits: f"<{digits[0].lstrip('0')}>", folded(name))
    key = "".join(letter for letter in text if unicodedata.category(letter)[0] not in "PZC")
    return _SPEAKER_WORD.sub("s", key) or name


def split_named(name: str) -> str | None:
    return _SPLIT_OF.get(unicodedata.normalize("NFKC", name).strip(" .").lower())


def is_speaker_id(name: str) -> bool:
    return _SPEAKER_ID.fullmatch(name) is not None


def is_take(name: str) -> bool:
    return _TAKE.fullmatch(name) is not None


def name_speakers_by_prefix(
    recordings: list[Recording], is_word: Callable[[str], bool] = lambda _: False
) -> None:
    """Fill in unknown speakers from a leading `SPEAKER_` in the file name, where it is one."""
    labels = {_letters(recording.label) for recording in recordings if recording.label}
    prefixes: defaultdict[str, list[Recording]] = defaultdict(list)
    for recording in recordings:
        name = tidy(recording.source.rpartition("/")[2])
        prefix, underscore, rest = name.partition("_")
        is_open = recording.speaker is None and not _NAME_OR_CAMERA.match(name)
        if underscore and recording.label and is_open:
            two_part = f"{prefix}_{rest.partition('_')[0].partition('.')[0]}"
            if len(prefix) > 1 and prefix.isalpha() and is_speaker_id(two_part):  # speaker_03_take1
                prefixes[two_part].append(recording)
            elif not ("_" in recording.label and name.lower().startswith(recording.label.lower())):
                prefixes[prefix].append(recording)
    said = {
        prefix: {recording.label for recording in group}
        for prefix, group in prefixes.items()
        if _letters(prefix) not in labels
        and _letters(prefix).rstrip("0123456789") not in labels
        and not (_CAMERA_PREFIX.fullmatch(prefix) or is_take(prefix))
    }
    # A prefix seen under one word only may be that word spelt another way, as in 太阳/taiyang_01,
    # unless other files of the word show that prefixes name people.
    people = {prefix for prefix, words in said.items() if len(words) > 1 or is_speaker_id(prefix)}
    shared_words = {word for prefix in people for word in said[prefix]}
    for prefix, words in said.items():
        if prefix in people or (words <= shared_words and not is_word(prefix)):
            for recording in prefixes[prefix]:
                recording.speaker = prefix


def namesakes(recordings: list[Recording]) -> list[str]:
    """Two names such as `Li_Ming` and `Li_Na`, whose prefix may stand for two people; or none."""
    said: defaultdict[tuple[str, str], set[str | None]] = defaultdict(set)
    for recording in recordings:
        first, _, rest = recording.source.rpartition("/")[2].partition("_")
        second = re.split(r"[_.]", rest)[0]
        if first == recording.speaker and first.isalpha() and second.isalpha():
            said[first, second].add(recording.label)
    names = sorted(name for name, words in said.items() if len(words) > 1)
    pairs = (pair for pair in pairwise(names) if pair[0][0] == pair[1][0])
    return ["_".join(name) for name in next(pairs, ())]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
