"""Recipe files, their optimisers and schedules, and experiment files."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from manual import page
from small_runs import QUICK, SHORT, SMALL

import lipdata
import lipmodels
from lipmodels.experiments import EXPERIMENTS
from lipmodels.nets.registry import MODELS
from lipmodels.recipes import RECIPES, load_recipe
from lipmodels.recipes.files import parse_settings
from lipmodels.recipes.settings import MODEL_SETTINGS, RECIPE_SETTINGS
from lipmodels.results import read_evaluations
from lipmodels.runs import Run
from lipmodels.training.optimisers import TensorFlowRMSProp, WeightAverage


@pytest.fixture(scope="module")
def data(prepare, shared_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    prepare(shared_videos, folder, SHORT)
    return folder


@pytest.mark.parametrize("name", RECIPES.summaries())
def test_a_copy_of_a_recipe_is_that_recipe_for_every_model(name, cli, tmp_path):
    (tmp_path / "copy.toml").write_text(cli("recipe", name).stdout, encoding="utf-8-sig")
    for model in MODELS:
        assert load_recipe(tmp_path / "copy.toml", model) == load_recipe(name, model)


def test_later_settings_go_over_earlier_ones_and_the_rest_stay(tmp_path):
    (tmp_path / "lab.toml").write_text('shift = 1\nepochs = 5\n[for."shuffle*"]\nepochs = 7')
    (tmp_path / "mine.toml").write_text('base = "lab.toml"\ndropout = 0.2')
    recipe = load_recipe(tmp_path / "mine.toml", SMALL, {"stem_kernel": (3, 3)})
    assert (recipe.epochs, recipe.shift, recipe.learning_rate) == (7, 1, 2e-3)
    assert recipe.model_changes == load_recipe("default", SMALL).model_changes | {
        "dropout": 0.2,
        "stem_kernel": [3, 3],
    }
    assert load_recipe(tmp_path / "mine.toml", "resnet18").epochs == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = 0.1", "Did you mean learning_rate?"),
        ('[for."resnet*"]\nstem_pol = true', "Did you mean stem_pool?"),
        ("[for.resnet-18]\nepochs = 1", "Did you mean resnet18?"),
        ('base = "defualt"', "Did you mean default?"),
        ('base = "mine.toml"', "its own base"),
        ("epochs = 1.5", "epochs must be a whole number from 1"),
        ("mixup = nan", "mixup must be a number"),
        ('optimiser = "sgd"', "one of adamw, adam, rmsprop"),
        ('exclude_flags = ["blurr"]', "Did you mean blur?"),
        ("for = 3", "Expected a table"),
        ("epochs 3", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(text, message, cli, data, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    command = "train", data, tmp_path / "run", "--recipe", tmp_path / "mine.toml"
    error = cli(*command, status=1).stderr
    assert message in error
    assert "mine.toml" in error


@given(
    name=st.sampled_from(RECIPE_SETTINGS + MODEL_SETTINGS),
    value=st.sampled_from(["0", "-1", "1e400", "True", "[3, 3]", "{a=1}", "2020-01-01"])
    | st.text(),
)
def test_any_value_is_taken_or_refused_by_name(name, value):
    try:
        recipe = load_recipe("default", SMALL, parse_settings([f"{name}={value}"]))
    except lipdata.LipdataError as error:
        assert name.removeprefix("exclude_").removesuffix("s") in str(error)  # noqa: PT017
    else:
        assert np.isfinite([recipe.rate_at(step, 3) for step in range(3)]).all()


def test_a_dataset_that_does_not_fit_is_reported(cli, data, tmp_path):
    command = "train", data, tmp_path / "run", *QUICK, "--recipe", "shufflenet-paper"
    assert "crops of 112 pixels" in cli(*command, status=1).stderr
    said = cli(*command, "--set=crop_size=88", "--set=least_clips=99", "--batch-size=32").stderr
    assert all(part in said for part in ("for --init", "for 99 training clips", "8 clips, not"))


def test_the_efficientnet_papers_schedule():
    recipe = load_recipe("efficientnet-paper", "effnetv2-t")
    rates = [
        recipe.rate_at(step, 10**6) for step in (0, 1_500_000, 3 * 10**6, 5_399_999, 5_400_000)
    ]
    assert rates == pytest.approx([1.06e-6, 0.09, 0.18, 0.18, 0.18 * 0.97], rel=1e-4)
    assert (recipe.batch_size, load_recipe("efficientnet-paper", "effnetv2-l").batch_size) == (
        160,
        80,
    )


def test_rmsprop_is_tensorflows():
    weight = torch.nn.Parameter(torch.tensor([1.0, -2.0], dtype=torch.float64))
    optimiser = TensorFlowRMSProp([{"params": [weight], "weight_decay": 0.1}], 0)
    expected, square, momentum = np.array([1.0, -2.0]), 1, 0
    for rate, gradient in ((0.1, [0.5, 3.0]), (0.02, [-1.0, 0.0]), (0.3, [0.01, 2.0])):
        weight.grad, optimiser.param_groups[0]["lr"] = torch.tensor(gradient).double(), rate
        optimiser.step()
        decayed = gradient + 0.1 * expected
        square = 0.9 * square + 0.1 * decayed**2
        momentum = 0.9 * momentum + rate * decayed / np.sqrt(square + 1e-3)
        expected = expected - momentum
    assert weight.tolist() == pytest.approx(expected)


def test_the_average_ramps_up_and_covers_batch_norm():
    norm = torch.nn.BatchNorm1d(1)
    average = WeightAverage(norm, 0.99)
    norm.running_mean += 1
    norm.bias.data += 1
    average.update(step=0)
    assert average.model.running_mean.item() == pytest.approx(0.9)
    average.update(step=10**6)
    assert average.model.bias.item() == pytest.approx(0.901)


def test_the_manual_lists_every_setting_and_file():
    recipes, experiments = (
        set(re.findall(r"`([\w-]+)`", page(name))) for name in ("recipes.md", "experiments.md")
    )
    assert recipes >= {*RECIPE_SETTINGS, *RECIPES.summaries()}
    assert experiments >= {*EXPERIMENTS.summaries()}


def test_the_manuals_files_load(data, tmp_path):
    for name in ("recipes", "experiments"):
        text = page(f"{name}.md")
        (tmp_path / name).write_text(re.search(r"```toml(.*?)```", text, re.DOTALL)[1])
    recipe = load_recipe(tmp_path / "recipes", "resnet18")
    assert (recipe.optimiser, recipe.model_changes["dropout"]) == ("adam", 0.3)
    assert len(lipmodels.run_experiment(tmp_path / "experiments", data, "r", only_list=True)) == 6


def test_the_manuals_examples_run(follow):
    assert follow("training.md")["scored"].clips == 4
    for name in ("recipes.md", "experiments.md"):
        shutil.rmtree("run")
        follow(name)
    assert Path("tables/dropped.csv").read_text(encoding="utf-8").count("\n") == 6


def test_the_experiments_have_the_papers_rows(data, tmp_path):
    runs = {
        name: len(lipmodels.run_experiment(name, data, tmp_path, only_list=True))
        for name in EXPERIMENTS.summaries()
    }
    papers = {
        "stem": 8,
        "back-end": 6,
        "scaling": 5,
        "pretraining": 5,
        "trunks": 5,
        "drop-frames": 2,
    }
    assert runs == papers | {"small-dataset": 15, "new-speakers": 33}


def test_an_experiment_takes_chosen_rows_through_every_fold(cli, data, tmp_path):
    folds, runs = shutil.copytree(data, tmp_path / "folds"), tmp_path / "runs"
    cli("split", folds, "--leave-one-speaker-out")
    command = "experiment", "new-speakers", folds, runs, "--split-name", "loso", "--seeds", 0
    assert "Did you mean compact?" in cli(*command, "--row", "compat", status=1).stderr
    trials = cli(*command, "--row", "compact", "--epochs", 1, "--json")
    assert len({trial["split_name"] for trial in trials}) == len(trials) == 3
    [row] = lipmodels.compare(runs, latency=False).rows
    assert row.speaker_interval is not None


def test_an_array_shares_an_experiment_and_compare_pools_its_seeds(
    cli, data, tmp_path, monkeypatch
):
    file, runs = tmp_path / "pool.toml", tmp_path / "runs"
    file.write_text(
        f'model = "{SMALL}"\ndrop_frames = [0, 2]\ntcn_width = 16\n'
        "[row.with]\n[row.without]\ncbam = false"
    )
    command = "experiment", file, data, runs, "--epochs", 1, "--seeds", "0-1", "--json"
    with monkeypatch.context() as slurm:
        slurm.setenv("SLURM_ARRAY_TASK_ID", "1")
        slurm.setenv("SLURM_ARRAY_TASK_COUNT", "3")
        assert [(trial["row"], trial["seed"]) for trial in cli(*command)] == [("with", 1)]
    first = (runs / "with-seed1/model.safetensors").stat().st_mtime_ns
    assert len(cli(*command)) == len(list(runs.iterdir())) == 4
    assert (runs / "with-seed1/model.safetensors").stat().st_mtime_ns == first
    assert not Run.read(runs / "without-seed0").config.cbam
    assert len({Run.read(run).arm for run in runs.iterdir()}) == 2
    assert all(len(read_evaluations(run)[0].dropped) == 2 for run in runs.iterdir())
    file.write_text(f"[row.'{SMALL}']")
    runs.joinpath("with-seed0").rename(runs / f"{SMALL}-seed0")
    cli("experiment", file, data, tmp_path / "tuned", "--epochs", 1, "--init", runs)
    assert Run.read(tmp_path / f"tuned/{SMALL}-seed0").config.tcn_width == 16


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs = 1", "no rows"),
        ("[row.resnet18]\n[row.b]\nmodle = 'resnet18'", "Did you mean model?"),
        ("[row.'../up']\nmodel = 'resnet18'", "names a folder"),
        ("seeds = 3\n[row.resnet18]", "seeds must be a list"),
        ("drop_frames = [6]\n[row.resnet18]", "0 to 5 frames"),
    ],
)
def test_a_mistake_in_an_experiment_shows_before_any_training(text, message, cli, data, tmp_path):
    (file := tmp_path / "mine.toml").write_text(text)
    assert message in cli("experiment", file, data, tmp_path / "runs", status=1).stderr
    assert not (tmp_path / "runs").exists()
