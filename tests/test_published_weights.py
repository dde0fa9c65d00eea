"""`import-weights`, and what its runs are good for."""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from manual import run_examples
from small_runs import SHORT
from tcn_checkpoints import CLIP, OlderResNet, drawn

import lipdata
import lipmodels
from lipmodels.runs import Run, load_tensors

PUBLISHED = (
    "snv05x_tcn1x",
    "snv1x_tcn1x",
    "resnet18_mstcn",
    "resnet18_dctcn",
    "resnet18_dctcn_boundary",
)
WORDS = ["ma", "wu", "太阳"]


@pytest.fixture(scope="module")
def older(prepare, shared_videos, tmp_path_factory):
    """A folder with a checkpoint, its run and a dataset; the tensors; and their logits."""
    folder, network = tmp_path_factory.mktemp("older"), OlderResNet()
    logits = network(torch.from_numpy(CLIP[:4]), len(WORDS))
    torch.save({"epoch_idx": 3, "model_state_dict": network.tensors}, folder / "older.pth.tar")
    (folder / "words.txt").write_text("\r\n".join(WORDS) + "\r\n\r\n", encoding="utf-8-sig")
    lipmodels.import_weights(folder / "older.pth.tar", folder / "run", folder / "words.txt")
    prepare(shared_videos, folder / "dataset", SHORT)
    return folder, network.tensors, logits


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_checkpoint_gives_the_trainers_own_logits(name, cli, real_data, tmp_path):
    if not (listing := real_data.with_name("tcn-checkpoints.json")).is_file():
        pytest.skip("no reference logits")
    reference, random = json.loads(listing.read_bytes())[name], np.random.RandomState(0)
    tensors = {key: drawn(random, key, shape) for key, shape in reference["tensors"].items()}
    torch.save({"model_state_dict": tensors}, tmp_path / "file.pth")
    (tmp_path / "words.txt").write_text("".join(f"W{number}\n" for number in range(500)))
    arguments = tmp_path / "file.pth", tmp_path / "run", "--labels", tmp_path / "words.txt"
    assert cli("import-weights", *arguments, "--json")["parameters"] == reference["parameters"]
    word = torch.zeros(1, 29).index_fill(1, torch.arange(10, 18), 1)
    with torch.inference_mode():
        logits = lipmodels.load(tmp_path / "run")(torch.from_numpy(CLIP)[None], boundaries=word)
    assert logits[0, :10].tolist() == pytest.approx(reference["logits"], rel=1e-3, abs=1e-5)


def test_an_older_checkpoint_reads_crops_with_or_without_their_margin(older, tmp_path):
    folder, _, expected = older
    model, predictor = lipmodels.load(folder / "run"), lipmodels.Predictor(folder / "run")
    assert (model.labels, model.training) == (WORDS, False)
    for margin in (0, 4):
        frames = np.pad(CLIP[:4], [(0, 0), (margin, margin), (margin, margin)])
        torch.testing.assert_close(
            model(torch.from_numpy(frames)[None]), expected, atol=1e-3, rtol=0
        )
        np.savez(tmp_path / "clip.npz", data=frames)
        chance = predictor(tmp_path / "clip.npz").probability
        assert chance == pytest.approx(expected.softmax(1).max().item(), abs=1e-3)
    for wrong in (torch.zeros(1, 4, 88, 88), torch.zeros(1, 4, 112, 112, dtype=torch.uint8)):
        with pytest.raises(lipdata.LipdataError, match="reads uint8"):
            model(wrong)


def test_an_imported_run_says_where_it_came_from(cli, older, shared_videos, tmp_path):
    run, data = older[0] / "run", older[0] / "dataset"
    assert "another tool made" in cli("predict", run, shared_videos / "ma/s1_01.mp4").stderr
    scored = cli("evaluate", run, data)
    assert "on 12 clips" in scored.stdout
    assert "learnt from other crops" in scored.stderr
    assert (
        "Imported weights" in cli("compare", run, "-o", tmp_path / "t.csv", "--no-latency").stdout
    )
    assert "--init" in cli("train", data, run, status=1).stderr


def test_freezing_keeps_the_stem_and_backbone_and_the_terms_are_passed_on(cli, older, tmp_path):
    run, data = older[0] / "run", older[0] / "dataset"
    command = "train", data, tmp_path / "tuned", "--epochs", 1, "--freeze"
    assert "Add --init" in cli(*command, status=1).stderr
    assert "non-commercial" in cli(*command, "--init", run).stderr
    assert Run.read(tmp_path / "tuned").terms == Run.read(run).terms
    before, after = (
        load_tensors(own / "model.safetensors")[0] for own in (run, tmp_path / "tuned")
    )
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"tcn", "classifier"}


def test_another_model_on_the_same_trunk_takes_the_stem_and_trunk(cli, older, tmp_path):
    run, data = older[0] / "run", older[0] / "dataset"
    options = "--model", "resnet18", "--set", "tcn_width=8", "--epochs", 1, "--freeze"
    cli("train", data, tmp_path / "tuned", "--init", run, *options)
    old, new = (lipmodels.load(own).network for own in (run, tmp_path / "tuned"))
    clip = torch.randn(1, 2, 88, 88)
    assert torch.equal(old.trunk(old.stem(clip)), new.trunk(new.stem(clip)))
    assert Run.read(tmp_path / "tuned").config.tcn == "causal"


class Harmful:
    def __reduce__(self):
        return os.mkdir, ("was-run",)


def test_an_unusable_file_is_explained_and_nothing_is_run(cli, older, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, tensors, _ = older
    small = {name: tensor for name, tensor in tensors.items() if "layer" not in name}
    files = [
        ({"model_state_dict": small, "hook": Harmful()}, "other than tensors"),
        ({"model_state_dict": small, "args": argparse.Namespace()}, "other than tensors"),
        ([1, 2], "has no tensors"),
        ({"fc.weight": torch.ones(2, 2)}, "not recognised"),
        (small, "lacks"),
        (small | {"extra.weight": torch.ones(2)}, "extra.weight (2,) has no place"),
        (small | {"frontend3D.1.bias": torch.full([64], torch.nan)}, "not finite"),
    ]
    for content, message in files:
        torch.save(content, "file.pth")
        command = "import-weights", "file.pth", "run", "--labels", folder / "words.txt"
        assert message in cli(*command, status=1).stderr
    for words, message in (("a\nb", "2 words, but"), ("a\nb\na", "'a' twice")):
        Path("words.txt").write_text(words)
        assert message in cli(*command[:-1], "words.txt", status=1).stderr
    Path("file.pth").write_text("<html>Quota exceeded</html>")
    assert "is damaged" in cli(*command, status=1).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"file.pth", "words.txt"}
    assert "not empty" in cli(*command[:2], folder / "run", *command[3:], status=1).stderr


def test_the_manual(cli, older, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {
        "lrw_resnet18_mstcn.pth": "older.pth.tar",
        "words.txt": "words.txt",
        "dataset": "dataset",
    }
    for shown, own in names.items():
        Path(shown).symlink_to(older[0] / own)
    run_examples("pretrained.md", cli)
    assert Run.read(Path("tuned")).recipe.freeze
