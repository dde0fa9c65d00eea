"""`validate`: planted copies, still speakers and faces. See docs/copies.md.

python benchmarks/validation.py DATA

None of these planted copies had a part in choosing the thresholds.
The faces need dlib's face-recognition model.
"""

import json
import shutil
import sys
import tempfile
from collections import Counter
from itertools import cycle, product
from pathlib import Path

from measuring import LIPDATA, measure, row

import lipdata
from lipdata.synthetic import write_video

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from copies import ALTERATIONS, REFRAMINGS, take_without_sway, write_copy, write_still_takes


def plant(videos, originals, settings=None, alterations=ALTERATIONS, **options):
    """A copy beside each original, named `STEM~ALTERATION.mp4`."""
    for original, (name, how) in zip(originals, cycle(alterations.items())):
        write_copy(original, original.with_name(f"{original.stem}~{name}.mp4"), how)
    lipdata.prepare_dataset(videos, videos.with_suffix(".dataset"), settings, **options)
    return lipdata.open(videos.with_suffix(".dataset"))


def original_of(source):
    """The real video behind it, which all imitated speakers share."""
    return source.rpartition(":")[2].removesuffix(".mp4").partition("~")[0]


def score(what, sources, findings, all_wanted=True):
    planted = {source for source in sources if "~" in source}
    sets = [found["sources"] for found in findings if found["kind"] == "duplicate"]
    false = [names for names in sets if len(set(map(original_of, names))) > 1]
    missed = planted - {source for names in sets if names not in false for source in names}
    lost = dict(Counter(Path(source).stem.partition("~")[2] for source in missed))
    figure = f"{len(planted) - len(missed)} of {len(planted)}" + (
        f"; missed {lost}" if lost else ""
    )
    row(f"{what}: planted copies found", figure, *(("all", not missed) if all_wanted else ()))
    row(f"{what}: false pairs", len(false), "0", not false)
    suspected = [found["sources"] for found in findings if found["kind"] == "suspected_copy"]
    right = sum(original_of(one) == original_of(other) for one, other in suspected)
    row(f"{what}: suspected", f"{right} copies, {len(suspected) - right} pairs of different takes")


def validated(dataset):
    run = measure(LIPDATA, "validate", dataset, "--json")
    return run, json.loads(run.output)


def writable_copy(folder, target):
    shutil.copytree(folder, target, copy_function=shutil.copyfile)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)
    return target


def digits_with_copies(data, scratch):
    videos = writable_copy(data / "digits", scratch / "digits")
    digits = plant(videos, sorted(videos.glob("*/*.mp4"))[1::8])
    run, result = validated(digits.path)
    score("800 digits by one man", digits.column("source"), result["findings"])
    row(f"validate, {len(digits)} clips", f"{run.seconds:.1f} s, {run.megabytes:.0f} MB")
    return digits


def with_copies(what, videos, originals, *settings, **options):
    data = plant(videos, originals, *settings, **options)
    score(what, data.column("source"), validated(data.path)[1]["findings"], all_wanted=False)


def other_speakers(data, digits, scratch):
    """The thresholds were chosen on other digits, other synthetic takes and speakers s01 to s05."""
    videos = writable_copy(data / "news", scratch / "news")
    takes = sorted(videos.glob("*/*.mp4"))
    with_copies("news", videos, takes[2::13][:100])
    what = "news, with 40 mirrored or reframed copies as well"
    with_copies(what, videos, takes[5::26][:40], alterations=REFRAMINGS)

    videos = writable_copy(data / "avletters", scratch / "avletters")
    for folder in list(videos.glob("*/s0[1-5]")):
        shutil.rmtree(folder)
    originals, precropped = (
        sorted(videos.rglob("*.mp4"))[::4],
        lipdata.CropSettings(precropped=True),
    )
    with_copies(
        "AVLetters s06 to s10",
        videos,
        originals,
        precropped,
        reading=lipdata.SourceOptions(layout="word/speaker"),
    )

    videos, words = scratch / "still", ("three", "four", "seven")
    takes = (clip for clip in digits if clip.label in words and "~" not in clip.source)
    write_still_takes(takes, data / "digits", videos)
    with_copies("240 digits on a motionless head", videos, sorted(videos.glob("*/*.mp4"))[::6])

    videos = scratch / "synthetic"
    for word, take in product(("ma", "mama", "wu", "yao"), range(100, 120)):
        write_video(videos / word / f"s1_{take}.mp4", take_without_sway(word, take))
    with_copies("80 synthetic takes without sway", videos, sorted(videos.glob("*/*.mp4"))[::4])


def faces(data, scratch):
    dataset = scratch / "grid"
    lipdata.prepare_dataset(data / "grid", dataset)
    speakers = sorted(set(lipdata.open(dataset).column("speaker")))
    lipdata.relabel(dataset, lipdata.Selection(speakers=speakers), speaker="")
    table = scratch / "groups.csv"
    run = measure(LIPDATA, "validate", dataset, "--faces", "--groups", table)
    cells = [line.split(",") for line in table.read_text("utf-8").splitlines()[1:]]
    pairs = {(source.split("/")[1], group) for _, source, group in cells}
    divided, mixed = (
        sum(n > 1 for n in Counter(side).values()) for side in zip(*pairs, strict=True)
    )
    row(
        f"--faces, {len(speakers)} GRID speakers with their names hidden",
        f"{len({group for _, group in pairs})} groups, {divided} speakers divided, "
        f"{mixed} groups mixed, {run.seconds:.1f} s",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        folder, work = Path(sys.argv[1]), Path(temporary)
        model_speaker = digits_with_copies(folder, work)
        other_speakers(folder, model_speaker, work)
        faces(folder, work)
