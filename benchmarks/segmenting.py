"""How well and how fast `segment` finds takes. See docs/benchmarks.md.

python benchmarks/segmenting.py DATA_FOLDER [MINUTES]

The timed sitting lasts 4 minutes unless MINUTES says otherwise; the target is for 20.
"""

import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path

import numpy as np
from grid_sittings import TUNED_ON, dubbed, joined, one_shot, placed, write
from large_videos import decode, filmed, repeated
from measuring import LIPDATA, measure, row

from lipdata.faces.tracker import Tracker
from lipdata.roi.audio_features import listen
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.order_check import Examples, doubts
from lipdata.sittings.segmenting import segment
from lipdata.sittings.take_features import lip_features, sound_features
from lipdata.video import open_video

TRIALS = 200
LATE_FRAMES = (12.5, 22.5)


def accuracy(name, sittings, scratch, targets=(None, None)):
    tallies = defaultdict(Counter)
    for frames, sound, middles in sittings:
        video = write(scratch / "sitting.mp4", frames, sound)
        found = {"with sound": segment(video), "lips alone": segment(video, lips_only=True)}
        for late in LATE_FRAMES:
            track = placed(sound, late, len(sound))
            dub = dubbed(video, scratch / "late.mkv", [track])
            found[f"sound {late * 40:.0f} ms late"] = segment(dub)
        for how, sitting in found.items():
            centres = np.array([(take.start + take.end) / 2 for take in sitting.takes])
            centred = sum(np.abs(centres - middle).min(initial=9) <= 0.3 for middle in middles)
            tallies[how].update(said=len(middles), found=len(centres), centred=int(centred))
    for (how, tally), target in zip_longest(tallies.items(), targets):
        row(
            f"segment, {name}, {how}",
            "{found} takes for {said}, {centred} within 0.3 s".format(**tally),
            f"{target} within 0.3 s" if target else "",
            target and tally["centred"] >= target and tally["found"] == tally["said"],
        )


def by_lips(folders):
    """The middle of each word's last twelve clips."""
    tracker, takes = Tracker(), defaultdict(list)
    for folder in folders:
        for path in sorted(folder.rglob("*.mp4"))[-12:]:
            with open_video(path) as video:
                watched = watch(video, range(video.length), tracker)
            takes[folder.name].append(lip_features(watched, range(8, 21)))
    return takes


def by_sound(speaker):
    """The first two and the last two words of each sentence, cut out by the corpus's timings."""
    takes = defaultdict(list)
    for path in sorted(speaker.glob("*.mpg")):
        with open_video(path) as video:
            heard = listen(video, range(video.length), 0)[0]
        timing = path.parents[2] / "align" / speaker.name / f"{path.stem}.align"
        lines = [line.split() for line in timing.read_text(encoding="ascii").splitlines()]
        words = [line for line in lines if line[2] not in ("sil", "sp")]
        for start, end, word in (*words[:2], *words[-2:]):
            own = heard.part(range(round(int(start) / 1000), round(int(end) / 1000) + 1))
            takes[word].append(sound_features(own, range(len(own.level))))
    return takes


def order_check(name, takes, each, has_sound):
    """Sittings of `each` takes of a word. A repeat and a skip lie one to four prompts apart."""
    takes = {word: rows for word, rows in takes.items() if len(rows) > each}
    chance, tally = np.random.default_rng(0), Counter()
    for _ in range(TRIALS):
        unused = {word: list(chance.permutation(rows)) for word, rows in takes.items()}
        labels = [str(word) for _ in range(each) for word in chance.permutation(list(takes))]
        said = [unused[word].pop() for word in labels]
        found = doubts(Examples(np.array(said), labels), None, has_sound)
        tally.update(passed=not found, doubted=len(found), takes=len(labels))
        apart = chance.integers(1, 5)
        at = chance.integers(len(labels) - apart)
        if labels[at : at + apart] != labels[at + 1 : at + apart + 1]:
            del said[at + apart]
            said.insert(at + 1, unused[labels[at]].pop())
            missed = not doubts(Examples(np.array(said), labels), None, has_sound)
            tally.update(slips=1, missed=missed)
    row(
        f"segment's check of the order, {len(takes)} {name} x {each}",
        f"{tally['missed']} of {tally['slips']} slips missed; {tally['passed']} of {TRIALS} clean "
        f"sittings pass, with {tally['doubted'] / tally['takes']:.0%} of takes doubted",
        "none missed",
        not tally["missed"],
    )


def orders(data):
    for each in (2, 3):
        order_check("words by sound", by_sound(data / "grid/video/s31"), each, True)
    for name, folder in (("digits", "digits"), ("colours", "lrw-layout")):
        folders = sorted(path for path in (data / folder).iterdir() if path.is_dir())
        order_check(f"silent {name}", by_lips(folders), 10, False)


def speed(sentence, scratch, minutes):
    take = filmed(sentence, scratch / "1080/take.mp4", 1080)
    video = repeated(take, scratch / "long/sitting.mkv", 20 * minutes, {"video", "audio"})
    prompts = scratch / "prompts.txt"
    prompts.write_text("bin\n" * 20 * minutes, encoding="utf-8")
    started = time.perf_counter()
    decode(video)
    decoding = time.perf_counter() - started
    options = "--prompts", prompts, "--speaker", "s", "--in-order", "--review", "--json"
    run = measure(LIPDATA, "segment", video, *options, cores=1)
    ratio = run.seconds / decoding
    row(
        f"segment, {minutes} minutes of 1080p, with its review page",
        f"{len(json.loads(run.output))} takes, {ratio:.2f}x decoding, {run.megabytes:.0f} MB",
        "1.5x, 1000 MB",
        ratio <= 1.5 and run.megabytes < 1000,
    )


def main(data, scratch, minutes):
    sentences = sorted(data.glob("grid/video/*/*.mpg"))
    others = [path for path in sentences if path.parent.name not in TUNED_ON]
    accuracy("20 sentences joined", [joined(others[:20])], scratch, (20, 18))
    pairs = list(zip(others[::4], others[::-4], strict=True))
    accuracy("words with coughs and a helper", (one_shot(*pair) for pair in pairs), scratch)
    accuracy("brisk words", (one_shot(*pair, brisk=True) for pair in pairs), scratch)
    orders(data)
    speed(min(data.glob("grid/video/s2/*.mpg")), scratch, minutes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), int(sys.argv[2]) if sys.argv[2:] else 4)
