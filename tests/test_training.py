"""`train`, `evaluate`, `predict` and `demo`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recordings import face, record

import lipdata
import lipmodels
from lipmodels.holdout import choose_parts
from lipmodels.inputs import augment
from lipmodels.loading import Loader
from lipmodels.training import Trainer

SMALL = "shufflenet-0.5-cbam"
QUICK = ("--model", SMALL, "--epochs", 1, "--batch-size", 4)


@pytest.fixture(scope="module")
def run(prepare, shared_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    prepare(shared_videos, folder / "dataset")
    lipmodels.train(folder / "dataset", folder / "run", SMALL, epochs=1, batch_size=4)
    return folder / "run"


def test_the_demo_learns_its_words(cli, tmp_path):
    demo = cli("demo", tmp_path, "--json")
    assert demo["prepared"]["stored"] == 80
    assert demo["prepared"]["flagged"] == demo["evaluation"]["trained_on"] == 0
    assert demo["evaluation"]["accuracy"] >= 0.8
    assert sum(Path(p["source"]).parent.name == p["label"] for p in demo["predictions"]) >= 3


@pytest.mark.parametrize("model", ["effnetv2-t", SMALL])
def test_training_says_how_it_held_clips_out(model, cli, dataset, tmp_path):
    result = cli("train", dataset, tmp_path / "run", *QUICK, "--model", model)
    assert "on 8 clips" in result.stderr
    assert "4 clips, held out by speaker" in result.stderr
    assert {path.suffix for path in (tmp_path / "run").glob("*.*")} <= {
        ".json",
        ".jsonl",
        ".safetensors",
        "",
    }
    assert (tmp_path / "run/model.safetensors").stat().st_mode == (
        tmp_path / "run/run.json"
    ).stat().st_mode


def test_evaluation_never_passes_training_clips_off_as_unseen(cli, run, dataset):
    unseen = cli("evaluate", run, dataset, "--json")
    assert (unseen["clips"], unseen["trained_on"], unseen["validated_on"]) == (4, 0, 4)
    assert (
        unseen["accuracy"] == json.loads((run / "metrics.jsonl").read_text())["validation_accuracy"]
    )
    assert "8 were trained on" in cli("evaluate", run, dataset, "--split", "all").stdout
    assert "no split" in cli("evaluate", run, dataset, "--split", "tset", status=1).stderr


def test_predict_sees_what_evaluate_sees_and_labels_go_by_name(cli, prepare, run, tmp_path):
    video = record(tmp_path / "new/wu/1.mp4", face("wu", frames=70, middle=50))
    record(tmp_path / "new/aaa/1.mp4", face("yao"))
    prepare(tmp_path / "new", tmp_path / "dataset")
    scored = lipmodels.evaluate(run, tmp_path / "dataset")
    good, bad = cli("predict", run, f"{video.parent}/./1.mp4", "nowhere.mp4", "--json", status=1)
    assert (scored.clips, scored.unknown_words) == (1, 1)
    assert good["source"] == f"{video.parent}/./1.mp4"
    chance_of_wu = good["probability"] if good["label"] == "wu" else 1 - good["probability"]
    assert chance_of_wu == pytest.approx(np.exp(-scored.loss), abs=1e-5)
    assert (bad["label"], bad["error"]) == (None, "There is no such file. Check the path.")


def test_other_crops_are_refused(cli, prepare, run, shared_videos, tmp_path):
    prepare(shared_videos, tmp_path / "large", lipdata.CropSettings(112))
    assert "size is 112, not 88" in cli("evaluate", run, tmp_path / "large", status=1).stderr


def test_resuming_in_mid_epoch_gives_the_unbroken_weights(prepare, videos, tmp_path, monkeypatch):
    prepare(videos, tmp_path / "data", lipdata.CropSettings(frames=8))
    options = {"epochs": 2, "batch_size": 2, "device": "cpu"}
    whole = lipmodels.train(tmp_path / "data", tmp_path / "whole", SMALL, **options)
    with monkeypatch.context() as patch:
        steps, step = iter(range(6)), Trainer._step
        patch.setattr("lipmodels.training._CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "_step", lambda *arguments: (next(steps), step(*arguments))[1])
        with pytest.raises(StopIteration):
            lipmodels.train(tmp_path / "data", tmp_path / "broken", SMALL, **options)
    record(videos / "aaa/s7_01.mp4", face("yao"))
    prepare(videos, tmp_path / "data")
    assert (
        lipmodels.train(tmp_path / "data", tmp_path / "broken", SMALL, **options).history
        == whole.history
    )
    first, second = (
        (tmp_path / name / "checkpoint.safetensors").read_bytes() for name in ("whole", "broken")
    )
    assert first == second


def test_a_folder_is_never_taken_over(cli, run, dataset, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    assert (
        "its seed is 0, not 1" in cli("train", dataset, copy, *QUICK, "--seed", 1, status=1).stderr
    )
    assert "is not a run" in cli("train", dataset, dataset, *QUICK, status=1).stderr
    lipdata.relabel(dataset, lipdata.Selection(clips=["ma/s1_01.mp4"]), label="wu")
    assert "relabelled" in cli("train", dataset, copy, *QUICK, status=1).stderr


@pytest.mark.parametrize("name", ["run.json", "clips.json", "model.safetensors"])
def test_a_damaged_run_names_its_file(name, cli, run, dataset, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / name).write_bytes((copy / name).read_bytes()[:50])
    assert name in cli("evaluate", copy, dataset, status=1).stderr


def test_version_1_runs_still_describe_their_networks():
    """Never regenerate these. They hold each weight's name and shape, and no weights."""
    from lipmodels.nets.registry import build
    from lipmodels.runs import Run

    folders = list(Path(__file__).parent.glob("fixtures/run-1-*"))
    assert len(folders) == 2
    for folder in folders:
        run = Run.read(folder)
        shapes = {
            name: list(weight.shape)
            for name, weight in build(run.config, len(run.labels)).state_dict().items()
        }
        assert shapes == json.loads((folder / "shapes.json").read_text())


def test_a_test_split_and_identical_copies_do_not_leak(prepare, shared_videos, tmp_path):
    for word in ("ma", "wu"):
        for number, video in enumerate(sorted((shared_videos / word).iterdir())):
            folder = tmp_path / "in" / ("train" if number else "test") / word
            folder.mkdir(parents=True, exist_ok=True)
            for copy in "ab":
                shutil.copy(video, folder / f"{number}{copy}.mp4")
    prepare(tmp_path / "in", tmp_path / "data", lipdata.CropSettings(frames=2))
    for seed in range(10):
        train, validation, method = choose_parts(lipdata.open(tmp_path / "data"), seed)
        assert train.splits == validation.splits == ["train"]
        assert sorted(validation.column("label")) == ["ma", "ma", "wu", "wu"]
        assert not set(train.footprints()) & set(validation.footprints())
        assert "speaker-dependent" in method


def test_clips_of_any_length_train(prepare, tmp_path):
    for take in range(6):
        word = ("ma", "wu")[take % 2]
        record(tmp_path / f"in/{word}/{take}.mp4", face(word, frames=5 + take, take=take))
    prepare(tmp_path / "in", tmp_path / "data", lipdata.CropSettings(112, 4, frames=None))
    lipmodels.train(tmp_path / "data", tmp_path / "run", SMALL, epochs=1)
    predictions = lipmodels.Predictor(tmp_path / "run").each(tmp_path.glob("in/*/*"))
    right = [
        p.probability if p.label == Path(p.source).parent.name else 1 - p.probability
        for p in predictions
    ]
    assert lipmodels.evaluate(tmp_path / "run", tmp_path / "data", "all").loss == pytest.approx(
        -np.log(right).mean(), abs=1e-3
    )


@given(count=st.integers(2, 12), size=st.integers(2, 14), seed=st.integers(0, 99))
def test_an_epoch_has_each_clip_once_and_no_batch_of_one(count, size, seed, shared_dataset):
    data = lipdata.open(shared_dataset)[:count]
    loader = Loader(data, data.labels, torch.device("cpu"))
    batches = loader.shuffled(size, seed, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(count))
    for positions, batch in zip(batches, loader.load(batches), strict=True):
        assert 2 <= len(positions) <= max(size, 3)
        assert np.array_equal(batch.frames[-1], data[positions[-1]].frames)
        assert batch.classes[-1] == data[positions[-1]].class_number


@pytest.mark.parametrize("margin", [0, 4])
def test_augmentation_moves_a_whole_clip_alike(margin):
    torch.manual_seed(0)
    crop = lipdata.CropSettings(margin=margin)
    picture = torch.randint(256, (crop.side, crop.side), dtype=torch.uint8)
    padded = np.pad(picture, 4 - margin, "edge")
    views = [
        padded[y : y + 88, x : x + 88][:, ::step]
        for y in range(9)
        for x in range(9)
        for step in (1, -1)
    ]
    clips = augment(picture.expand(24, 3, -1, -1), crop, 4)
    assert (clips == clips[:, :1]).all()
    drawn = [
        next(n for n, view in enumerate(views) if np.array_equal(view, clip[0])) for clip in clips
    ]
    assert len(set(drawn)) > 15
    assert {number % 2 for number in drawn} == {0, 1}
