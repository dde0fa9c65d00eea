"""The default model, sound as a teacher, and `audit`."""

import shutil
import signal

import numpy as np
import pytest
import torch
from recordings import RATE, record
from small_runs import NARROW, SMALL

import lipdata
import lipmodels
from lipdata.review.suspects import read_suspects
from lipmodels.nets.registry import build
from lipmodels.runs import Run, load_tensors
from lipmodels.training import Interrupted, default_model
from lipmodels.training.learner import Learner
from lipmodels.training.muon import orthogonalised
from lipmodels.training.sound_teacher import sound_features, sound_losses

FRAMES = 6
CROP = lipdata.CropSettings(frames=FRAMES, precropped=True)
WITH_SOUND = lipdata.Storage(audio=True)
WRONG = {"wide/s1_9.mp4": "tall", "tall/s3_9.mp4": "wide"}


def film(path, word, heard=None, has_sound=True):
    """A dark mouth that opens wide or tall, with a low or a high tone."""
    chance = np.random.default_rng(list(path.as_posix().encode()[-14:]))
    frames = chance.integers(110, 150, (FRAMES, 11, 11), np.uint8).repeat(8, 1).repeat(8, 2)
    rows, columns = (slice(38, 50), slice(20, 68))[:: 1 if word == "wide" else -1]
    frames[2:4, rows, columns] = 20
    time = np.arange(FRAMES * RATE // 25) / RATE
    tone = np.sin(2 * np.pi * (300 if (heard or word) == "wide" else 2500) * time)
    sound = 0.2 * tone * np.hanning(len(time)) + chance.normal(0, 0.002, len(time))
    record(path, frames, sound=sound.astype(np.float32) if has_sound else None)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """s3 was filmed without sound."""
    root = tmp_path_factory.mktemp("filmed")
    for word in ("wide", "tall"):
        for name in (f"s{speaker}_{take}" for speaker in (1, 2, 3) for take in range(4)):
            film(root / word / f"{name}.mp4", word, has_sound="s3" not in name)
    return root


@pytest.fixture(scope="module")
def heard(prepare, filmed, tmp_path_factory):
    prepare(filmed, folder := tmp_path_factory.mktemp("heard"), CROP, storage=WITH_SOUND)
    return folder


def weights(run):
    return (run / "model.safetensors").read_bytes()


def test_the_datasets_size_chooses_the_model_and_a_run_keeps_it(cli, heard, tmp_path, monkeypatch):
    command = "train", heard, tmp_path / "small", "--epochs", 2
    assert "The model is compact, since" in cli(*command).stderr
    monkeypatch.setattr(default_model, "LARGE_DATASET", 24)
    assert cli(*command, "--json")["best"]["epoch"] == 2
    assert default_model.default_model(24, "default", {}) == "effnetv2-t"


@pytest.mark.parametrize(
    ("recipe", "settings", "model"),
    [
        ("default", {"mixup": 0.4, "dropout": 0.2, "max_pooling": False}, "compact"),
        ("default", {"transformer_heads": 4}, "effnetv2-t"),
        ("efficientnet-paper", {}, "effnetv2-t"),
    ],
)
def test_commands_for_the_papers_model_still_get_it(recipe, settings, model):
    assert default_model.default_model(100, recipe, settings) == model


@pytest.mark.parametrize(("model", "settings"), [("compact", {"epochs": 1}), (SMALL, NARROW)])
def test_sound_changes_the_weights_and_adds_none(model, settings, heard, tmp_path):
    taught, silent = tmp_path / "taught", tmp_path / "silent"
    lipmodels.train(heard, taught, model, **settings)
    lipmodels.train(heard, silent, model, sound_weight=0, **settings)
    assert (Run.read(taught).taught_by_sound, Run.read(silent).taught_by_sound) == (True, False)
    assert weights(taught) != weights(silent)
    plain = build(Run.read(taught).config, 2).state_dict()
    assert load_tensors(taught / "model.safetensors")[0].keys() == plain.keys()


def test_the_papers_recipes_learn_no_sound(heard, tmp_path):
    lipmodels.train(heard, tmp_path, SMALL, recipe="shufflenet-paper", crop_size=88, **NARROW)
    assert not Run.read(tmp_path).taught_by_sound


def test_a_run_resumes_exactly_and_keeps_its_teacher(prepare, filmed, heard, tmp_path, monkeypatch):
    settings, step = {"epochs": 2, "batch_size": 4}, Learner.step
    silent = lipdata.convert(heard, tmp_path / "silent", lipdata.Storage(audio=False)).path

    def stopped(learner, number, *arguments):
        step(learner, number, *arguments)
        if number == 1:
            signal.raise_signal(signal.SIGTERM)

    for data in (heard, silent):
        lipmodels.train(data, tmp_path / f"whole-{data.name}", **settings)
        with monkeypatch.context() as patch:
            patch.setattr(Learner, "step", stopped)
            with pytest.raises(Interrupted):
                lipmodels.train(data, tmp_path / f"broken-{data.name}", **settings)
    with pytest.raises(lipdata.LipdataError, match="learns from sound"):
        lipmodels.train(silent, tmp_path / f"broken-{heard.name}", **settings)
    prepare(filmed, silent, storage=WITH_SOUND)
    for data in (heard, silent):
        lipmodels.train(data, broken := tmp_path / f"broken-{data.name}", **settings)
        assert weights(broken) == weights(tmp_path / f"whole-{data.name}")


def test_the_teacher_ignores_loudness_padding_and_clips_without_sound():
    audio = torch.randn(1, 8, 640) * torch.linspace(50, 900, 8)[:, None]
    alone = sound_features(audio[:, :5].short(), None)
    lengths = torch.tensor([5, 8])
    both = sound_features(torch.cat([8 * audio, 0 * audio]).short(), lengths)
    assert torch.allclose(both[:1, :5], alone, atol=0.05)
    assert sound_losses(torch.zeros(2, 8, both.shape[2]), both, lengths).tolist() == pytest.approx(
        [1, 0]
    )


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_evens_out_an_updates_directions(shape):
    update = torch.randn(shape, generator=torch.Generator().manual_seed(0)).cumsum(0).cumsum(1)
    left, strengths, right = torch.linalg.svd(update, full_matrices=False)
    evened = left.T @ orthogonalised(update) @ right.T
    assert strengths[0] > 20 * strengths[-1]
    assert torch.allclose(evened, evened.diag().diag(), atol=1e-3)
    assert 0.6 < evened.diag().min() < evened.diag().max() < 1.3


def test_audit_finds_wrong_words_and_changes_nothing(cli, prepare, filmed, tmp_path):
    videos, data = shutil.copytree(filmed, tmp_path / "videos"), tmp_path / "data"
    for source, word in WRONG.items():
        film(videos / source, word, has_sound="s3" not in source)
    prepare(videos, data, CROP, storage=WITH_SOUND)
    before = {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}
    suspects = cli("audit", data, tmp_path / "suspects.json", "--epochs", 12, "--json")
    assert len(suspects) == 26
    assert {own["source"]: own["suggested"] for own in suspects[:2]} == WRONG
    assert all(own["by_sound"] == (own["speaker"] != "s3") for own in suspects)
    assert {path: path.read_bytes() for path in data.rglob("*") if path.is_file()} == before
    assert "--overwrite" in cli("audit", data, tmp_path / "suspects.json", status=1).stderr
    offered = read_suspects(
        tmp_path / "suspects.json", lipdata.open(data).table("id", "source", "label")
    )
    assert list(offered) == [own["id"] for own in suspects]


def test_sound_disputes_a_word_that_the_lips_cannot(cli, prepare, tmp_path):
    for word in ("wide", "tall"):
        for take in range(5):
            said = "tall" if take == 0 else word
            film(tmp_path / f"videos/{word}/s1_{take}.mp4", "wide", heard=said)
    prepare(tmp_path / "videos", tmp_path / "data", CROP, storage=WITH_SOUND)
    said = cli("audit", tmp_path / "data", "--epochs", 1, "--top", 1).stdout
    assert "for 1 of 10 clips" in said
    assert "wide/s1_0.mp4: wide -> tall" in said
    with pytest.raises(lipdata.LipdataError, match="too few clips"):
        lipmodels.audit(lipdata.open(tmp_path / "data")[:7])
