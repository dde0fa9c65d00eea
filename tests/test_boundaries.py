"""Word boundaries as a model's input."""

import csv
import shutil

import numpy as np
import pytest
import torch
from crops import moving_texture
from small_runs import QUICK, small_run

import lipdata
import lipmodels
from lipdata.settings import CropSettings
from lipmodels.boundaries import word_span
from lipmodels.inputs import Normalisation
from lipmodels.loading import Batch
from lipmodels.recipes import Recipe
from lipmodels.training.augmentation import Augmentation


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Crops of 9 frames whose two words differ in duration. One test clip has none stated."""
    folder = tmp_path_factory.mktemp("bounded")
    for word, duration in (("LONG", 0.21), ("SHORT", 0.05)):
        for side, count in (("train", 4), ("val", 1), ("test", 2)):
            (takes := folder / "npz" / word / side).mkdir(parents=True)
            for take in (takes / f"{word}_{number:05}" for number in range(count)):
                np.savez(take, data=moving_texture(f"{side}{take.name}", 9, 88))
                take.with_suffix(".txt").write_text(f"Duration: {duration} seconds")
    take.with_suffix(".txt").unlink()
    lipdata.import_npz(folder / "npz", folder / "data", execution=lipdata.Execution(workers=0))
    small_run(
        folder / "data", folder / "run", word_boundaries=True, variable_length=True, mixup=0.4
    )
    return folder


@pytest.mark.parametrize(
    ("length", "duration", "span"),
    [(29, 0.21, (11, 17)), (29, 0.24, (10, 18)), (29, 1.5, (0, 29)), (10, 0.0, (3, 5))],
)
def test_a_duration_gives_the_tcn_trainers_mask(length, duration, span):
    assert word_span(length, (1, 2), duration) == span
    assert word_span(length, (1, 2), None) == (1, 2)


@pytest.mark.parametrize("name", ["effnetv2-t", "shufflenet-0.5", "resnet18-dctcn"])
def test_any_model_can_read_them(name):
    model = lipmodels.create(name, 3, word_boundaries=True, tcn_width=12, tcn_growth=6)
    clips = torch.randn(1, 1, 4, 32, 32)
    with pytest.raises(lipdata.LipdataError, match="needs `boundaries`"):
        model.eval()(clips)
    early, late = (model(clips, None, mask[None]) for mask in torch.eye(4)[[0, 3]])
    assert not torch.equal(early, late)


def test_they_follow_their_frames_through_augmentation():
    torch.manual_seed(0)
    words = torch.tensor([[3, 6], [5, 9], [1, 2]] * 8)
    masks = ((words[:, :1] <= torch.arange(12)) & (torch.arange(12) < words[:, 1:])).float()
    frames = masks.to(torch.uint8)[:, :, None, None].expand(-1, -1, 88, 88)
    recipe, unchanged = Recipe(variable_length=True, mixup=1), Normalisation("dataset", 0, 1)
    batch = Batch(frames, None, torch.zeros(24), words, masks)
    inputs = Augmentation(recipe, CropSettings(), unchanged)(batch)
    assert not torch.allclose(inputs.boundaries, masks)
    torch.testing.assert_close(inputs.clips[:, 0, :, 40, 40], inputs.boundaries)


def test_evaluation_prediction_and_export_agree(cli, folder, tmp_path):
    run, table = folder / "run", tmp_path / "clips.csv"
    scored = cli("evaluate", run, folder / "data", "--clips", table, "--drop-frames", 2, "--json")
    assert (scored["word_boundaries"], scored["clips"], scored["unknown_boundaries"]) == (
        True,
        3,
        1,
    )
    with table.open(encoding="utf-8-sig") as file:
        expected = {row["source"]: float(row["probability"]) for row in csv.DictReader(file)}
    cli("export", run, tmp_path / "model.onnx")
    files = [folder / "npz" / source for source in (*expected, "SHORT/test/SHORT_00001.npz")]
    for model in (run, tmp_path / "model.onnx"):
        *read, unplaced = cli("predict", model, *files, "--json", status=1)
        assert [p["probability"] for p in read] == pytest.approx([*expected.values()], abs=1e-4)
        assert "place is unknown" in unplaced["error"]
        predictor, frames = lipmodels.Predictor(model), np.load(files[0])["data"]
        assert predictor.rank(frames, (0, 9)) != predictor.rank(frames, (4, 5))
    shown = cli("compare", run, "-o", tmp_path / "t.tex", "--no-latency").stdout
    assert "with word boundaries" in shown
    assert "Given the word boundaries" in (tmp_path / "t.tex").read_text(encoding="utf-8")


def test_fine_tuning_can_drop_them_and_add_them_again(folder, tmp_path):
    still = {"learning_rate": 1e-12, "freeze": True}
    small_run(folder / "data", tmp_path / "no", init=folder / "run", word_boundaries=False, **still)
    small_run(
        folder / "data", tmp_path / "yes", init=tmp_path / "no", word_boundaries=True, **still
    )
    first, last = (
        lipmodels.load(run).network.tcn[0].shortcut.weight
        for run in (folder / "run", tmp_path / "yes")
    )
    torch.testing.assert_close(last, torch.cat([first[:, :-1], 0 * first[:, -1:]], dim=1))


def test_a_dataset_without_them_is_refused(cli, folder, tmp_path):
    shutil.copytree(folder / "npz", tmp_path / "npz", ignore=shutil.ignore_patterns("*.txt"))
    cli("convert", tmp_path / "npz", tmp_path / "data", "--workers", 0)
    command = "train", tmp_path / "data", tmp_path / "run", *QUICK, "--set", "word_boundaries=true"
    assert "unknown for all 8 clips" in cli(*command, status=1).stderr
