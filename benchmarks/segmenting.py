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

from lipdata.sittings.segmenting import segment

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
    speed(min(data.glob("grid/video/s2/*.mpg")), scratch, minutes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), int(sys.argv[2]) if sys.argv[2:] else 4)
