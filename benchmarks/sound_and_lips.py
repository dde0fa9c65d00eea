"""Where the window lands when the sound misleads. See docs/timing.md.

python benchmarks/sound_and_lips.py DATA_FOLDER [tuning]

`tuning` takes the speakers and news clips that the thresholds were set on, in place of the others.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from grid_sittings import PER_FRAME, TUNED_ON, decoded, dubbed, placed, sentence, write
from measuring import row

import lipdata
from lipdata.video import open_video

STILL = 30
"""Frames for which the first picture is held, so that a helper has time to speak."""
FLAGS = {"out_of_sync", "sound_mismatch"}


def whole_sentence(path):
    frames, sound, words = sentence(path)
    return frames, sound, (words[0][0], words[-1][1])


def two_words(path):
    """A sentence without its four middle words, which is about as long as a word of Mandarin."""
    frames, sound, words = sentence(path)
    cut = range(int(words[0][1]), int(words[-1][0]))
    kept = [frame for frame in range(len(frames)) if frame not in cut]
    speech = words[0][0], words[-1][1] - len(cut)
    return [frames[n] for n in kept], sound.reshape(-1, PER_FRAME)[kept].ravel(), speech


def news_clip(path):
    """Running speech, with its last picture held in silence."""
    frames, sound = decoded(path)
    with open_video(path) as video:  # a few have 30 fps
        frames = [frames[n * len(frames) // video.length] for n in range(video.length)]
    whole = placed(sound[: len(frames) * PER_FRAME], 0, (len(frames) + STILL) * PER_FRAME)
    return frames + frames[-1:] * STILL, whole, (0, len(frames))


def cases(voice, start, stop, stranger, chance):
    """For each kind of fault, the sound tracks as (channels, samples), and the true offset."""
    length = len(voice)
    word = stranger[: 18 * PER_FRAME] * np.abs(voice).max() / np.abs(stranger).max()
    rustle = chance.normal(0, 0.004, 6 * PER_FRAME)
    room = chance.normal(0, 0.0002, length)
    yield "clean", [voice], 0
    for late in (7.5, 12.5, 22.5, -10):
        name = f"sound {abs(late) * 40:.0f} ms {'late' if late > 0 else 'early'}"
        yield name, [placed(voice, late, length + 25 * PER_FRAME)], late
    yield "900 ms late, and cut at the picture's end", [placed(voice, 22.5, length)], 22.5
    for late in (12.5, 22.5):
        name = f"one channel of two {late * 40:.0f} ms late"
        yield name, [np.stack([placed(voice, late, length), voice])], 0
    yield "a prompt on track 1", [placed(word, start - chance.integers(15, 30), length), voice], 0
    for name, gap in (("0.5 s", 12), ("0.15 s", 4)):
        helper = placed(word, start - 18 - gap, length)
        yield f"a louder helper until {name} before", [0.25 * voice + helper], 0
    yield "a louder helper after", [0.25 * voice + placed(word, stop + 4, length)], 0
    yield "opposite-phase stereo", [np.stack([voice, -voice])], 0
    noise = placed(rustle, start - chance.integers(8, 25), length)
    yield "only a faint noise before", [room + noise], None
    yield "only a helper before", [room + placed(word, start - 24, length)], None
    yield "only another's voice, at the same time", [placed(stranger, start, length)], None


def measure(takes, scratch):
    """For each case: how often the window, the offset and the flag are right."""
    cropper, chance = lipdata.Cropper(), np.random.default_rng(0)
    tallies = defaultdict(Counter)
    for number, (frames, sound, (start, stop)) in enumerate(takes):
        _, other, (other_start, _) = takes[(number + len(takes) // 2) % len(takes)]
        stranger = other[int(other_start * PER_FRAME) :]
        silent = write(scratch / "silent.mkv", frames[:1] * STILL + frames)
        voice, start, stop = np.pad(sound, (STILL * PER_FRAME, 0)), start + STILL, stop + STILL
        for name, tracks, offset in cases(voice, start, stop, stranger, chance):
            tallies[name]["takes"] += 1
            try:
                crop = cropper(dubbed(silent, scratch / "take.mkv", tracks))
            except lipdata.ClipError:
                continue
            measured = 25 * crop.quality.get("sound_offset", np.nan)
            tallies[name].update(
                placed=int(abs(crop.first_frame + crop.length / 2 - (start + stop) / 2) <= 6),
                timed=int(offset is not None and abs(measured - offset) <= 2.5),
                flagged=int(not FLAGS.isdisjoint(crop.flags)),
            )
    return tallies


def false_alarms(name, paths, frames):
    cropper, flags = lipdata.Cropper(lipdata.CropSettings(frames=frames)), []
    for path in paths:
        with suppress(lipdata.ClipError):
            flags.append(cropper(path).flags)
    row(f"{name}, flagged", f"{sum(not FLAGS.isdisjoint(own) for own in flags)} of {len(flags)}")


def main(data, tuning, scratch):
    grid = sorted(data.glob("grid/video/*/*.mpg"))
    grid = [path for path in grid if (path.parent.name in TUNED_ON) == tuning]
    news = sorted(data.glob("news/*/*.mp4"))[0 if tuning else 3 :: 30]
    false_alarms("untouched sentences", grid, 29)
    false_alarms("untouched news clips, searched with --frames 20", news, 20)
    for kind, paths in ((whole_sentence, grid), (two_words, grid), (news_clip, news)):
        for name, tally in measure(list(map(kind, paths)), scratch).items():
            figure = "{placed} of {takes} within 6 frames, {timed} timed, {flagged} flagged"
            row(f"{kind.__name__.replace('_', ' ')}, {name}", figure.format_map(tally))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), sys.argv[2:] == ["tuning"], Path(temporary))
