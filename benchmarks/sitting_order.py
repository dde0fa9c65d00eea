"""Whether `segment` gives each take the right word, in simulated sittings. See docs/benchmarks.md.

python benchmarks/sitting_order.py DATA_FOLDER

The takes are real words, whose features are computed once. Their order and times are simulated.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from measuring import row

from lipdata.faces.tracker import Tracker
from lipdata.sittings.coverage import Gap
from lipdata.sittings.labelling import Labeller
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.order_check import Examples, doubts
from lipdata.sittings.prompt_log import KEPT, Showing
from lipdata.sittings.prompts import prompt_order
from lipdata.sittings.take_features import SOUND_RATE, lip_features, sound_features
from lipdata.video import open_video

TRIALS = 200


def by_lips(folder):
    """The middle of each word's last twenty clips."""
    tracker, takes = Tracker(), defaultdict(list)
    for word in sorted(path for path in folder.iterdir() if path.is_dir()):
        for path in sorted(word.rglob("*.mp4"))[-20:]:
            with open_video(path) as video:
                watched = watch(video, range(video.length), tracker)
            takes[word.name].append(lip_features(watched, range(8, 21)))
    return takes


def by_sound(speaker):
    """The first two and the last two words of each sentence, cut out by the corpus's timings."""
    takes = defaultdict(list)
    for path in sorted(speaker.glob("*.mpg")):
        timing = path.parents[2] / "align" / speaker.name / f"{path.stem}.align"
        lines = [line.split() for line in timing.read_text(encoding="ascii").splitlines()]
        words = [line for line in lines if line[2] not in ("sil", "sp")]
        with open_video(path) as video:
            for start, end, word in (*words[:2], *words[-2:]):
                frames = range(round(int(start) / 1000), round(int(end) / 1000) + 1)
                takes[word].append(sound_features(video.samples(frames, 0, SOUND_RATE)[0]))
    return takes


def listed(words, each, seed):
    """The list that `coverage` would write."""
    gaps = [Gap("s", word, "", 0, 0, each) for word in words]
    return prompt_order(SimpleNamespace(speakers=["s"], gaps=gaps), seed)


def spoken(words, takes, chance):
    """Another real take for each word; None if there are too few."""
    if any(count > len(takes[word]) for word, count in Counter(words).items()):
        return None
    unused = {word: list(chance.permutation(takes[word])) for word in sorted(set(words))}
    return np.array([unused[word].pop() for word in words])


def slips(labels, unlisted, chance):
    """What was said instead of `labels`, by the kind of slip."""
    for apart in (1, 4, 6, 7):
        if apart < len(labels):
            at = chance.integers(len(labels) - apart)
            yield "shifts", labels[: at + 1] + labels[at : at + apart] + labels[at + apart + 1 :]
    at = chance.integers(len(labels) - 1)
    yield "swaps", [*labels[:at], labels[at + 1], labels[at], *labels[at + 2 :]]
    for kind, words in (("misreadings", labels), ("unlisted words", unlisted)):
        if words:
            yield kind, [*labels[:at], str(chance.choice(words)), *labels[at + 1 :]]


def from_a_list(name, takes, each, has_sound, earlier=0):
    words = [word for word, rows in takes.items() if len(rows) > each + earlier]
    unlisted, known = sorted(takes.keys() - set(words)), words * earlier
    chance, planted, passed = np.random.default_rng(0), Counter(), Counter()
    for seed in range(TRIALS):
        labels = listed(words, each, seed)
        slipped = [slip for slip in slips(labels, unlisted, chance) if slip[1] != labels]
        for kind, said in (("clean", labels), *slipped):
            if (heard := spoken(said + known, takes, chance)) is not None:
                examples = Examples(heard[len(said) :], known) if known else None
                planted[kind] += 1
                sitting = Examples(heard[: len(said)], labels)
                passed[kind] += not doubts(sitting, examples, has_sound)
    row(
        f"segment from a list, {len(words)} {name} x {each}, {earlier} earlier",
        "passed: " + ", ".join(f"{passed[kind]} of {planted[kind]} {kind}" for kind in planted),
        "only clean ones",
        passed.total() == passed["clean"],
    )


def logged(labels, chance):
    """At the pace of `record`'s page."""
    waits = 0.4 + chance.uniform(0, min(6, 90 / len(labels)), len(labels))
    lasts = chance.uniform(1.7, 3.5, len(labels))
    ends = np.cumsum(waits + lasts)
    return list(map(Showing, labels, ends - lasts, ends, [KEPT] * len(labels)))


def answered(showings, kind, unlisted, chance):
    """The start and the word of each take. A disturbed sitting lacks 5% and has 5% other talk."""
    spread = 0.4 if kind == "uneven" else 0.15
    said = [(one.shown + chance.gamma(3, spread / 3**0.5), one.word) for one in showings]
    if kind == "disturbed":
        count, end = 1 + len(said) // 20, showings[-1].hidden
        said = [said[at] for at in chance.permutation(len(said))[count:]]
        strays = [(chance.uniform(0, end), str(chance.choice(unlisted))) for _ in range(count)]
        # Talk that overlaps a word would not be a take of its own.
        said += [one for one in strays if all(abs(one[0] - start) > 0.8 for start, _ in said)]
    return sorted(said)


def from_a_log(name, takes, each, has_sound):
    words = [word for word, rows in takes.items() if len(rows) > each][: len(takes) - 1]
    unlisted, chance = sorted(takes.keys() - set(words)), np.random.default_rng(0)
    for kind in ("clean", "uneven", "disturbed", "another's log"):
        tally = Counter()
        for seed in range(TRIALS):
            log = logged(labels := listed(words, each, seed), chance)
            true = logged(listed(words, each, -1 - seed), chance) if "log" in kind else log
            starts, said = zip(*answered(true, kind, unlisted, chance), strict=True)
            if (heard := spoken(said, takes, chance)) is None:
                continue
            spans = [range(round(25 * start), round(25 * start) + 15) for start in starts]
            labeller = Labeller(spans, labels, None, has_sound, None, None)
            labeller._sound_features = labeller._lip_features = heard
            found = labeller.by_log(list(starts), log)
            tally["sittings"] += 1
            if found.is_sure:
                pairs = zip(found.prompts, said, strict=True)
                right = [labels[prompt] == word for prompt, word in pairs if prompt is not None]
                tally.update(passed=1, wrong=not all(right), kept=len(right), asked=len(labels))
        row(
            f"segment from a log, {len(words)} {name} x {each}, {kind}",
            f"{tally['passed']} of {tally['sittings']} pass, {tally['wrong']} with a wrong word; "
            f"{tally['kept'] / max(1, tally['asked']):.0%} of their prompts have a take",
            "no wrong word",
            not tally["wrong"],
        )


def main(data):
    heard, seen = by_sound(data / "grid/video/s31"), by_lips(data / "digits")
    for each, earlier in ((2, 0), (3, 0), (1, 2)):
        from_a_list("words by sound", heard, each, True, earlier)
    from_a_list("silent digits", seen, 10, False)
    for each in (1, 2):
        from_a_log("words by sound", heard, each, True)
    for each in (1, 2, 4, 16):
        from_a_log("silent digits", seen, each, False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
