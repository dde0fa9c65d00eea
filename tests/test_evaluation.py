"""`evaluate`."""

import csv
import shutil

import numpy as np
import pytest
from recordings import face, record
from small_runs import SHORT, small_run

import lipdata
import lipmodels
from lipmodels.intervals import pooled_speakers, speaker_interval, wilson_interval
from lipmodels.results import Group, read_evaluations, read_history

WORDS = ["=a", "b", "c", "d", "e", "f", "g"]


@pytest.fixture(scope="module")
def folder(prepare, tmp_path_factory):
    """7 words by 3 speakers, and one unusable file by each speaker."""
    folder = tmp_path_factory.mktemp("scored")
    for speaker in (1, 2, 3):
        for take, word in enumerate(WORDS):
            video = folder / f"videos/{word}/s{speaker}_1.mp4"
            record(video, face(("ma", "wu", "yao")[take % 3], speaker=speaker, take=take, frames=9))
        video.with_stem(f"s{speaker}_2").write_bytes(b"no video")
    prepare(folder / "videos", folder / "data", SHORT)
    small_run(folder / "data", folder / "run")
    return folder


def test_training_clips_are_never_passed_off_as_unseen(cli, folder):
    command = "evaluate", folder / "run", folder / "data"
    unseen = cli(*command, "--json")
    assert (unseen["clips"], unseen["trained_on"], unseen["validated_on"]) == (7, 0, 7)
    assert unseen["split"] == "val"
    assert cli(*command).stdout.startswith("Validation accuracy")
    assert lipmodels.compare(folder / "run", latency=False).rows[0].accuracy is None
    assert (unseen["inputs"], unseen["rejected"], unseen["speaker_dependent"]) == (8, 1, False)
    assert unseen["loss"] == read_history(folder / "run")[0].validation_loss
    everything = cli(*command, "--split", "all").stdout
    assert "14 were trained on" in everything
    assert "Scored 21 of 24 inputs" in everything
    assert "speaker-dependent" in everything
    assert "over 3 speakers" in everything
    assert unseen["speaker_interval"] is None
    assert "no split" in cli(*command, "--split", "tset", status=1).stderr


def test_every_table_agrees_with_predict(cli, folder, tmp_path):
    command = "evaluate", folder / "run", folder / "data", "--split", "all", "--tables", tmp_path
    scored = cli(*command, "--json")
    videos = sorted(folder.glob("videos/*/*_1.mp4"))
    predictions = cli("predict", folder / "run", *videos, "--top-k", 5, "--json")
    truths, labels = [video.parent.name for video in videos], scored["labels"]
    matrix = np.zeros((7, 7), int)
    for truth, prediction in zip(truths, predictions, strict=True):
        matrix[labels.index(truth), labels.index(prediction["label"])] += 1
    assert scored["confusion"] == matrix.tolist()
    assert scored["accuracy"] == matrix.trace() / 21
    hits = [
        t in [word["label"] for word in p["top"]] for t, p in zip(truths, predictions, strict=True)
    ]
    assert scored["top5"] == pytest.approx(np.mean(hits))
    words = {word["name"]: word["accuracy"] for word in scored["words"]}
    assert [words[label] for label in labels] == list(matrix.diagonal() / 3)
    for speaker, first in zip(scored["speakers"], range(3), strict=True):
        right = [p["label"] == word for p, word in zip(predictions[first::3], WORDS, strict=True)]
        assert speaker == {"name": f"s{first + 1}", "clips": 7, "accuracy": np.mean(right)}
    low, high = scored["speaker_interval"]
    assert low <= scored["interval"][0] < scored["interval"][1] < high
    assert scored["confused"][0]["clips"] == (matrix - np.diag(matrix.diagonal())).max()
    with (tmp_path / "confusion.csv").open(encoding="utf-8-sig", newline="") as file:
        assert "'=a" in next(csv.reader(file))
    assert "--overwrite" in cli(*command, status=1).stderr


def test_labels_go_by_name(prepare, folder, tmp_path):
    shutil.copytree(folder / "videos/f", tmp_path / "videos/f")
    record(tmp_path / "videos/aaa/s1_1.mp4", face("yao"))
    prepare(tmp_path / "videos", tmp_path / "data", SHORT)
    here, there = (
        lipmodels.evaluate(folder / "run", f / "data", "all") for f in (tmp_path, folder)
    )
    assert (here.clips, here.unknown_words, here.inputs) == (3, 1, 4)
    row = here.labels.index("f")
    assert here.confusion[row] == there.confusion[row]


def test_other_crops_are_refused(cli, prepare, folder, tmp_path):
    prepare(folder / "videos/f", tmp_path, lipdata.CropSettings(112, frames=6))
    assert "size is 112, not 88" in cli("evaluate", folder / "run", tmp_path, status=1).stderr


def test_a_margin_does_not_change_the_score(prepare, folder, tmp_path):
    prepare(folder / "videos", tmp_path, lipdata.CropSettings(margin=4, frames=6))
    run = shutil.copytree(folder / "run", tmp_path / "run")
    wide, bare = (lipmodels.evaluate(run, data, "all") for data in (tmp_path, folder / "data"))
    assert wide.loss == pytest.approx(bare.loss, abs=0.01)


def test_dropped_frames_are_scored_and_results_stay_with_their_weights(cli, folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run", ignore=lambda *_: ["evaluations"])
    command = "evaluate", run, folder / "data"
    scored = cli(*command, "--drop-frames", "0-2,5", "--json")
    assert [drop["frames"] for drop in scored["dropped"]] == [0, 1, 2, 5]
    assert scored["dropped"][0]["accuracy"] == scored["accuracy"]
    cli(*command)
    (kept,) = read_evaluations(run)
    assert (kept.accuracy, len(kept.dropped)) == (scored["accuracy"], 4)
    assert "0 to 5 frames" in cli(*command, "--drop-frames", 6, status=1).stderr
    for wrong in ("4-0", "two", "", "-1"):
        cli(*command, "--drop-frames", wrong, status=2)
    (run / "model.safetensors").write_bytes(b"later weights")
    assert read_evaluations(run) == []


@pytest.mark.parametrize(
    ("right", "clips", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (29, 29, (0.8830, 1))],
)
def test_intervals_are_wilsons(right, clips, interval):
    assert wilson_interval(right / clips, clips) == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize("sizes", [[80] * 3, [80] * 10, [200, 40, 40, 20, 10, 10]])
def test_the_interval_over_speakers_covers_the_next_people(sizes):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        shares = random.binomial(sizes, random.beta(6, 4, len(sizes))) / sizes
        groups = list(map(Group, "abcdefghij", sizes, shares))
        low, high = speaker_interval(pooled_speakers([groups]), sum(sizes))
        covered.append(low <= 0.6 <= high)
    assert 0.89 < np.mean(covered) < 0.995
