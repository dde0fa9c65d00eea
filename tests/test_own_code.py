"""A user's own model, loop, transform and loss."""

import csv
import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from crops import moving_texture
from manual import page, run_examples
from small_runs import SHORT, small_run
from torch.nn import functional
from torch.utils.data import DataLoader

import lipdata
import lipmodels
from lipdata.errors import LipdataError
from lipmodels.nets.custom import REGISTERED
from lipmodels.runs import Run

AWKWARD_MODEL = '''
from pathlib import Path
from torch import nn

Path("imported").touch()


class Net(nn.Module):
    """With a strided Conv1d, tied, lazy and unused weights, and no default for `lengths`."""

    def __init__(self, classes, width):
        super().__init__()
        self.backbone = nn.Sequential(nn.LazyConv1d(width, 3, 2, 1), nn.BatchNorm1d(width))
        self.first, self.unused = nn.Linear(width, width), nn.Linear(3, 3)
        self.again = self.first
        self.head = nn.Linear(width, classes)

    def forward(self, clips, lengths):
        steps = self.backbone(clips[:, 0, :, ::11, ::11].flatten(2).transpose(1, 2))
        return self.head(self.again(self.first(steps.relu().mean(dim=2))))


def build(classes):
    return Net(classes, 8)


def wider(classes):
    return Net(classes, 9)


def branching(classes):
    network = Net(classes, 8)
    network.head.register_forward_hook(lambda _, __, out: out if out.sum() > 0 else -out)
    return network


def fixed(classes):
    return Net(7, 8)
'''
CODE = "--model", "awkward:build"


@pytest.fixture(scope="module")
def data(prepare, shared_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "dataset"
    prepare(shared_videos, folder, SHORT)
    return folder


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("awkward.py").write_text(AWKWARD_MODEL)
    yield
    REGISTERED.clear()
    for name in ("awkward", "mine"):
        sys.modules.pop(name, None)


@pytest.fixture
def registered():
    names = {}
    exec(AWKWARD_MODEL, names)
    lipmodels.register_model("own", names["build"])
    return "own"


def test_a_run_never_imports_its_code_and_the_user_names_it_again(cli, data, shared_videos):
    cli("train", data, "run", *CODE, "--epochs", 1)
    del sys.modules["awkward"]
    Path("imported").unlink()
    commands = [
        ("evaluate", "run", data),
        ("predict", "run", shared_videos / "ma/s1_01.mp4"),
        ("embed", "run", data, "features.npz"),
        ("export", "run", "model.onnx"),
        ("train", data, "tuned", "--init", "run", "--epochs", 1, "--freeze"),
    ]
    for command in commands:
        assert "add --model awkward:build" in cli(*command, status=1).stderr
    with pytest.raises(LipdataError, match="never imports"):
        lipmodels.load("run")
    [row] = cli("compare", "run", "--json")["rows"]
    assert not Path("imported").exists()
    model = lipmodels.load("run", "awkward:build")
    assert row["parameters"] == sum(weight.numel() for weight in model.parameters())
    assert (row["macs"], row["latency"]) == (3 * 64 * 3 * 8 + 2 * 64 + 16, None)
    for command in commands:
        cli(*command, *CODE)
    by_run, by_file = (
        cli("predict", m, commands[1][2], *CODE, "--json") for m in ("run", "model.onnx")
    )
    assert by_run[0]["probability"] == pytest.approx(by_file[0]["probability"], abs=1e-5)
    tuned = lipmodels.load("tuned", "awkward:build").network
    assert torch.equal(tuned.backbone[0].weight, model.network.backbone[0].weight)
    assert not torch.equal(tuned.first.weight, model.network.first.weight)
    assert "does not fit" in cli(*commands[0], "--model", "awkward:wider", status=1).stderr
    refused = cli("export", "run", "other.onnx", "--model", "awkward:branching", status=1)
    assert "cannot be exported" in refused.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--model", "awkwrd:build"), "cannot be imported"),
        (("--model", "awkward:biuld"), "cannot be imported"),
        (("--model", "builtins:str"), "returned a str"),
        (("--model", "awkward:fixed"), "must return logits (1, 2), not (1, 7)"),
        (("--model", "torch.nn:Identity"), "lengths None, failed"),
        ((*CODE, "--set", "dropout=0.1"), "a setting of our models"),
    ],
)
def test_an_unusable_model_is_explained_before_a_run_is_made(options, message, cli, data):
    assert message in cli("train", data, "run", *options, status=1).stderr
    assert not Path("run").exists()


def test_an_experiment_takes_it_and_fine_tuning_matches_its_words(cli, data):
    Path("rows.toml").write_text('model = "awkward:build"\nepochs = 1\n[row.a]\n[row.b]\nmixup = 1')
    assert len(cli("experiment", "rows.toml", data, "runs", "--json")) == 2
    shutil.copytree(data, "other")
    lipdata.relabel("other", lipdata.Selection(labels=["ma"]), label="zz")
    lipmodels.train("other", "tuned", CODE[1], init="runs/a-seed0", epochs=1, learning_rate=1e-12)
    old, new = (lipmodels.load(run, CODE[1]) for run in ("runs/a-seed0", "tuned"))
    rows = [model.network.head.weight[model.labels.index("wu")] for model in (old, new)]
    torch.testing.assert_close(*rows)


def test_a_subset_a_transform_and_a_loss_are_used_and_resume_exactly(data, registered):
    whole = lipdata.open(data)
    subset = whole.take([n for n, name in enumerate(whole.column("speaker")) if name != "s2"])
    seen, stop_at = [], []

    def noisy(clips):
        seen.append(clips.shape[1:])
        if len(seen) in stop_at:
            signal.raise_signal(signal.SIGINT)
        return clips + torch.randn_like(clips)

    def plus_100(logits, classes):
        return functional.cross_entropy(logits, classes) + 100

    options = {"transform": noisy, "loss": plus_100, "epochs": 3, "batch_size": 2, "device": "cpu"}
    result = lipmodels.train(subset, "unbroken", registered, **options)
    assert (result.train_clips, result.validation_clips) == (4, 4)
    assert set(seen) == {(1, 6, 88, 88)}
    assert 100 < result.best.train_loss < 103
    stop_at.append(len(seen) + 4)
    with pytest.raises(KeyboardInterrupt):
        lipmodels.train(subset, "broken", registered, **options)
    for dataset, changes, name in ((whole, {}, "subset"), (subset, {"loss": None}, "loss")):
        with pytest.raises(LipdataError, match=f"its {name} is"):
            lipmodels.train(dataset, "broken", registered, **options | changes)
    assert lipmodels.train(subset, "broken", registered, **options).history == result.history
    scored = lipmodels.evaluate("broken", data)
    assert (scored.split, [speaker.name for speaker in scored.speakers]) == ("test", ["s2"])


def test_a_subset_keeps_its_own_split(cli, data, registered):
    shutil.copytree(data, "data")
    cli("split", "data", "--name", "folds", "--folds", 3)
    fold = lipdata.open("data", "folds.2")
    lipmodels.train(fold[1:], "run", registered, epochs=1)
    assert Run.read(Path("run")).split_name == "folds.2"
    assert lipmodels.evaluate("run", "data").trained_on == 0


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy_as_ones_own_loss_changes_nothing(reduction, data, registered):
    options = {"epochs": 2, "batch_size": 3, "label_smoothing": 0, "device": "cpu"}
    loss = torch.nn.CrossEntropyLoss(reduction=reduction)
    ours = lipmodels.train(data, "ours", registered, **options)
    theirs = lipmodels.train(data, "theirs", registered, loss=loss, **options)
    assert theirs.history[-1].train_loss == pytest.approx(ours.history[-1].train_loss, abs=1e-5)


def test_only_the_command_retunes_the_allocator(cli, data, registered, monkeypatch):
    calls, state = [], torch.get_rng_state()
    monkeypatch.setattr("lipmodels.training.learner.keep_freed_memory", lambda: calls.append(1))
    lipmodels.train(data, "python", registered, epochs=1, device="cpu")
    assert not calls
    assert torch.equal(state, torch.get_rng_state())
    cli("train", data, "command", "--model", registered, "--epochs", 1, "--device", "cpu")
    assert calls


def test_a_plain_loader_and_a_loaded_run_give_what_evaluate_and_embed_write(cli):
    for take in range(6):
        (word := Path(f"npz/{'ab'[take % 2]}/train")).mkdir(parents=True, exist_ok=True)
        np.savez(word / f"{take}.npz", data=moving_texture(str(take), 4 + take, 96))
    cli("convert", "npz", "data", "--workers", 0)
    small_run("data", "run")
    cli("evaluate", "run", "data", "--split", "all", "--clips", "clips.csv")
    cli("embed", "run", "data", "features.npz")
    model, data = lipmodels.load("run").requires_grad_(False), lipdata.open("data")
    [batch] = DataLoader(lipmodels.ClipDataset(data), 6, num_workers=1)
    assert [model.labels[number] for number in batch["label"]] == data.column("label")
    logits = model(batch["frames"], batch["length"])
    with open("clips.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    written = torch.tensor([[float(row[f"p({word})"]) for word in "ab"] for row in rows])
    torch.testing.assert_close(written, logits.softmax(1), atol=1e-5, rtol=0)
    assert [row["predicted"] for row in rows] == [model.labels[n] for n in logits.argmax(1)]
    with np.load("features.npz") as file:
        assert file["ids"].tolist() == [row["id"] for row in rows] == data.column("id")
        raw = model.network.classifier(torch.tensor(file["features"]))
        torch.testing.assert_close(raw / model.card.calibration.temperature, logits)
    assert "--overwrite" in cli("evaluate", "run", "data", "--clips", "clips.csv", status=1).stderr
    with pytest.raises(LipdataError, match="'b', which `labels` lacks"):
        lipmodels.ClipDataset(data, ["a"])


def test_the_manual(cli, data):
    shutil.copytree(data, "dataset")
    cli("split", "dataset", "--ratios", "1:1:1")
    Path("mine.py").write_text(page("own-code.md").split("```python\n")[1].split("```")[0])
    names = run_examples("own-code.md", cli)
    assert names["features"].shape == (12, 16)
    assert json.loads(Path("runs/custom/run.json").read_bytes())["customised"].keys() == {
        "subset",
        "transform",
        "loss",
    }
    assert names["pair"].clips == 4
