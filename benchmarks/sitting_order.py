"""Whether `segment` gives each take the right word, in simulated sittings. See docs/benchmarks.md.

python benchmarks/sitting_order.py DATA_FOLDER

The takes are real words, whose distances are computed once. Their order and times are simulated.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from measuring import row

from lipdata.roi.cropper import Cropper
from lipdata.settings import CropSettings
from lipdata.sittings.comparison import Comparison, Examples, by_lips, by_other_voices, by_sound
from lipdata.sittings.coverage import Gap
from lipdata.sittings.labelling import Labeller, Testimony
from lipdata.sittings.prompt_log import KEPT, Showing
from lipdata.sittings.prompts import prompt_order
from lipdata.sittings.take_features import SOUND_RATE, mouth_pixels, sound_features
from lipdata.video import open_video

TRIALS = 200


class Speaker:
    """One person's real takes, from which sittings are drawn."""

    def __init__(self, compare, takes):
        self.labels = [word for word, _ in takes]
        self.features = [features for _, features in takes]
        self.distances = compare(dict(enumerate(self.features))).within
        self.has_voice = compare is by_sound
        self.counts = Counter(self.labels)

    def words(self, count, takes, chance):
        """Up to `count` words that have enough takes, and all the other words."""
        enough = [word for word, have in self.counts.items() if have >= takes]
        words = chance.permutation(enough)[:count].tolist()
        return words, sorted(self.counts.keys() - set(words))

    def drawn(self, said, chance):
        """A different take for each word; None if there are too few."""
        if Counter(said) - self.counts:
            return None
        unused = defaultdict(list)
        for take in chance.permutation(len(self.labels)):
            unused[self.labels[take]].append(take)
        return [unused[word].pop() for word in said]

    def filmed(self, said, starts, chance, earlier=(), others=None):
        """Stands in for the takes that `segment` finds in a video."""
        if (drawn := self.drawn([*said, *earlier], chance)) is None:
            return None
        own, stored = drawn[: len(said)], drawn[len(said) :]
        within, to_stored = (self.distances[np.ix_(own, columns)] for columns in (own, stored))
        comparisons = [Comparison(list(range(len(own))), within, to_stored, list(earlier))]
        if others:
            sounds = dict(enumerate(self.features[take] for take in own))
            comparisons.append(by_other_voices(sounds, others))
        return SimpleNamespace(
            spans=[range(round(25 * start), round(25 * start) + 15) for start in starts],
            comparisons=lambda: iter(comparisons),
            distances=lambda: within,
            stored=None,
            voice=self.has_voice,
        )


def seen(paths, word_of, **settings):
    cropper = Cropper(CropSettings(**settings))
    return Speaker(by_lips, [(word_of(path), mouth_pixels(cropper(path))) for path in paths])


def heard(speaker):
    """The first two and the last two words of each sentence, cut out by the corpus's timings."""
    takes = []
    for path in sorted(speaker.glob("*.mpg")):
        timing = path.parents[2] / "align" / speaker.name / f"{path.stem}.align"
        lines = [line.split() for line in timing.read_text(encoding="ascii").splitlines()]
        words = [line for line in lines if line[2] not in ("sil", "sp")]
        with open_video(path) as video:
            for start, end, word in (*words[:2], *words[-2:]):
                frames = range(round(int(start) / 1000), round(int(end) / 1000) + 1)
                takes.append((word, sound_features(video.samples(frames, 0, SOUND_RATE)[0])))
    return takes


def listed(words, each, seed):
    """The list that `coverage` would write."""
    gaps = [Gap("s", word, "", 0, 0, each) for word in words]
    return prompt_order(SimpleNamespace(speakers=["s"], gaps=gaps), seed)


def slips(labels, unlisted, chance):
    """What was said instead of `labels`, by the kind of slip."""
    for apart in (1, chance.integers(2, len(labels))):  # A repeat and a skip, in either order.
        at = chance.integers(len(labels) - apart)
        late = labels[: at + 1] + labels[at : at + apart] + labels[at + apart + 1 :]
        early = labels[:at] + labels[at + 1 : at + apart + 1] + labels[at + apart :]
        yield "shifts", (late, early)[chance.integers(2)]
    at = chance.integers(len(labels) - 1)
    yield "swaps", [*labels[:at], labels[at + 1], labels[at], *labels[at + 2 :]]
    others = sorted(set(labels) - {labels[at]})
    for kind, words in (("misreadings", others), ("unlisted words", unlisted)):
        if words:
            yield kind, [*labels[:at], str(chance.choice(words)), *labels[at + 1 :]]


def outcome(labelling, labels, said):
    pairs = zip(labelling.prompts, said, strict=True)
    right = [labels[prompt] == word for prompt, word in pairs if prompt is not None]
    passed = labelling.is_sure
    return Counter(
        sittings=1,
        passed=passed,
        whole=len(right) == len(labels),
        wrong=not all(right),
        kept=len(right),
        asked=len(labels) * passed,
    )


def passes(tally):
    return (
        f"{tally['passed']} of {tally['sittings']} pass, {tally['whole']} of them whole, "
        f"with {tally['kept'] / max(1, tally['asked']):.0%} of their takes"
    )


def from_a_list(name, speakers, count, each, earlier=0, others=None):
    chance, tallies = np.random.default_rng(0), defaultdict(Counter)
    for seed in range(TRIALS):
        speaker = speakers[seed % len(speakers)]
        words, unlisted = speaker.words(count, each + earlier, chance)
        labels = listed(words, each, seed)
        slipped = [slip for slip in slips(labels, unlisted, chance) if slip[1] != labels]
        for kind, said in (("clean", labels), *slipped):
            starts = range(0, 2 * len(said), 2)
            if takes := speaker.filmed(said, starts, chance, words * earlier, others):
                labelling = Labeller(takes, labels).by_order(Testimony())
                tallies[kind] += outcome(labelling, labels, said)
    clean = tallies.pop("clean")
    wrong = (f"{one['wrong']} of {one['sittings']} {kind}" for kind, one in sorted(tallies.items()))
    row(
        f"segment from a list, {len(words)} {name} x {each}, {earlier} earlier",
        f"clean: {passes(clean)}; a wrong word after " + ", ".join(wrong),
        "no wrong word",
        not any(one["wrong"] for one in tallies.values()),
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


def from_a_log(name, speaker, count, each):
    chance = np.random.default_rng(0)
    for kind in ("clean", "uneven", "disturbed", "another's log"):
        tally = Counter()
        for seed in range(TRIALS):
            words, unlisted = speaker.words(count, each, chance)
            log = logged(labels := listed(words, each, seed), chance)
            true = logged(listed(words, each, -1 - seed), chance) if "log" in kind else log
            starts, said = zip(*answered(true, kind, unlisted, chance), strict=True)
            if takes := speaker.filmed(said, starts, chance):
                tally += outcome(Labeller(takes, labels).by_log(list(starts), log), labels, said)
        row(
            f"segment from a log, {len(words)} {name} x {each}, {kind}",
            f"{passes(tally)}; {tally['wrong']} have a wrong word",
            "no wrong word",
            not tally["wrong"],
        )


def main(data):
    voices = {folder.name: heard(folder) for folder in sorted((data / "grid/video").iterdir())}
    voice = Speaker(by_sound, voices.pop("s31"))
    theirs = {(name, word): take for name, takes in voices.items() for word, take in takes}
    others = Examples(list(theirs.values()), [word for _, word in theirs])
    for count, each, earlier in ((8, 2, 0), (5, 3, 0), (8, 1, 1), (5, 1, 2)):
        from_a_list("words by sound", [voice], count, each, earlier)
    from_a_list("words by other voices", [voice], 10, 1, others=others)
    digits = seen(sorted(data.glob("digits/*/*.mp4"))[1::4], lambda path: path.parent.name)
    for each, earlier in ((2, 0), (4, 0), (10, 0), (1, 8)):
        from_a_list("silent digits", [digits], 9, each, earlier)
    colours = sorted(data.glob("lrw-layout/*/train/*.mp4"))[::2]
    from_a_list("silent colours", [seen(colours, lambda path: path.parts[-3])], 4, 10)
    letters = (sorted(data.glob(f"avletters/*/s{n:02}/*.mp4")) for n in range(6, 11))
    people = [seen(paths, lambda path: path.parts[-3], precropped=True) for paths in letters]
    from_a_list("silent letters", people, 10, 2)
    from_a_log("words by sound", voice, 10, 1)
    from_a_log("words by sound", voice, 8, 2)
    for each in (1, 2, 4, 16):
        from_a_log("silent digits", digits, 9, each)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
