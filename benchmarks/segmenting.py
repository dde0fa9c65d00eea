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
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.matching import match
from lipdata.sittings.segmenting import segment
from lipdata.sittings.take_features import lip_features
from lipdata.video import open_video

TRIALS = 50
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


def slips(digits):
    """Ten takes of each digit by their lips alone, shuffled, at a pace that gives nothing away."""
    tracker, labels, features = Tracker(), [], []
    for folder in sorted(path for path in digits.iterdir() if path.is_dir()):
        for path in sorted(folder.glob("*.mp4"))[-10:]:
            with open_video(path) as video:
                watched = watch(video, range(video.length), tracker)
            labels.append(folder.name)
            features.append(lip_features(watched, range(8, 21)))
    chance, tally = np.random.default_rng(0), Counter()
    for _ in range(TRIALS):
        order = chance.permutation(len(labels))
        one, other = sorted(chance.choice(len(order), 2, replace=False))
        skipped = np.delete(order, other)
        cancelled = np.insert(skipped, one, order[one])
        for case, said in (("clean", order), ("skipped", skipped), ("cancelled", cancelled)):
            takes = [range(50 * take, 50 * take + 13) for take in range(len(said))]
            found = match(takes, np.array(features)[said], [labels[n] for n in order]).divergences
            placed = any(abs(slip.prompt - 1 - other) <= 2 for slip in found)
            tally[case] += placed if case == "skipped" else bool(found)
    row("segment, 100 silent digits, a skip placed within 2", f"{tally['skipped']} of {TRIALS}")
    row("the same, a repeat and a skip noticed", f"{tally['cancelled']} of {TRIALS}")
    row("the same, no slip but one reported", f"{tally['clean']} of {TRIALS}")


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
    slips(data / "digits")
    speed(min(data.glob("grid/video/s2/*.mpg")), scratch, minutes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), int(sys.argv[2]) if sys.argv[2:] else 4)
