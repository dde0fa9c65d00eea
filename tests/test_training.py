"""`train` on one process, and `demo`."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from recordings import face, record
from small_runs import QUICK, SHORT, SMALL, small_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lipdata
import lipmodels
from lipmodels.calibration.files import StoredCalibration
from lipmodels.loading import Loader
from lipmodels.nets.registry import build, model_config
from lipmodels.recipes import load_recipe
from lipmodels.results import read_evaluations, read_history, read_record
from lipmodels.runs import Run, RunClips, load_tensors
from lipmodels.training.learner import Learner

FIXTURES = Path(__file__).parent / "fixtures"
EVERYTHING = {"variable_length": True, "mixup": 0.4, "time_mask": 2, "blur": 1, "rotation": 5}


@pytest.fixture(scope="module")
def run(prepare, shared_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    prepare(shared_videos, folder / "dataset", SHORT)
    small_run(folder / "dataset", folder / "run")
    return folder / "run"


@pytest.fixture
def data(run, tmp_path):
    return shutil.copytree(run.with_name("dataset"), tmp_path / "data")


@pytest.fixture
def before_step(monkeypatch):
    """Has something done to the learner before one step, once."""

    def arrange(number, action):
        step, pending = Learner.step, {number: action}

        def watched(learner, at, *arguments):
            pending.pop(at, id)(learner)
            step(learner, at, *arguments)

        monkeypatch.setattr(Learner, "step", watched)

    return arrange


@pytest.fixture
def declared(prepare, shared_videos, tmp_path):
    """Makes a dataset from a manifest that gives each video the split `side(name)`."""

    def make(side):
        rows = [
            f"{video},{video.parent.name},{video.name[:2]},{side(video.name)}"
            for video in shared_videos.glob("*/*")
        ]
        manifest = tmp_path / "clips.csv"
        manifest.write_text("\n".join(["path,label,speaker,split", *rows]), encoding="utf-8")
        prepare(manifest, tmp_path / "declared", SHORT)
        return tmp_path / "declared"

    return make


def used(run, dataset, column):
    """The values that a column takes among the run's training clips, and its validation clips."""
    data, clips = lipdata.open(dataset), RunClips.read(run)
    values = dict(zip(data.column("id"), data.column(column), strict=True))
    return [{values[clip] for clip in part} for part in (clips.train, clips.validation)]


def test_the_demo_learns_its_words(cli, tmp_path):
    demo = cli("demo", tmp_path, "--json")
    assert demo["prepared"]["stored"] == 80
    assert demo["prepared"]["flagged"] == demo["evaluation"]["trained_on"] == 0
    assert demo["evaluation"]["accuracy"] >= 0.8
    assert sum(Path(p["source"]).parent.name == p["label"] for p in demo["predictions"]) >= 3
    assert Path(demo["report"]).is_file()


def test_training_says_how_it_held_clips_out_and_logs_each_epoch(cli, data, tmp_path):
    run = tmp_path / "run"
    result = cli("train", data, run, *QUICK, "--epochs", 2, "--tensorboard")
    assert "on 8 clips" in result.stderr
    assert "4 clips, held out by speaker" in result.stderr
    assert {path.suffix for path in run.glob("*.*")} == {".json", ".jsonl", ".safetensors", ""}
    assert (run / "model.safetensors").stat().st_mode == (run / "run.json").stat().st_mode
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train_loss")
    losses = [epoch.train_loss for epoch in read_history(run)]
    assert [scalar.value for scalar in logged] == pytest.approx(losses)


@pytest.mark.parametrize(
    "settings", [{}, {"recipe": "efficientnet-paper", "learning_rate": 0.01, **EVERYTHING}]
)
def test_resuming_in_mid_epoch_gives_the_unbroken_weights_though_the_dataset_grew(
    settings, before_step, prepare, data, tmp_path
):
    options = {"epochs": 2, "device": "cpu", "job": lipmodels.Job(accumulate=2), **settings}
    whole = small_run(data, tmp_path / "whole", **options)
    before_step(2, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        small_run(data, tmp_path / "broken", **options)
    assert load_tensors(tmp_path / "broken/checkpoint.safetensors")[1]["step"] == 3
    record(tmp_path / "more/aaa/s7_01.mp4", face("yao"))
    prepare(tmp_path / "more", data, SHORT)
    assert small_run(data, tmp_path / "broken", **options).history == whole.history
    for name in ("checkpoint.safetensors", "model.safetensors"):
        assert (tmp_path / "whole" / name).read_bytes() == (tmp_path / "broken" / name).read_bytes()


def test_accumulated_passes_give_the_whole_batchs_step(data, tmp_path, monkeypatch):
    """In evaluation mode, where a clip's gradient does not depend on the others in its pass."""
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda own, *rest: (own.model.eval(), step(own, *rest)))
    monkeypatch.setattr(Learner, "_start_norms", lambda *_: None)
    moments = []
    for passes in (1, 3):
        run, job = tmp_path / str(passes), lipmodels.Job(accumulate=passes, precision="float32")
        small_run(data, run, batch_size=8, shift=0, mirror=0, job=job, device="cpu")
        state = load_tensors(run / "checkpoint.safetensors")[0]
        moments.append(torch.cat([state[n].flatten() for n in state if n.endswith("/exp_avg")]))
    assert (moments[0] - moments[1]).norm() < 1e-3 * moments[0].norm()


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(before_step, cli, data, tmp_path):
    before_step(3, lambda learner: next(learner.model.parameters()).data.fill_(torch.nan))
    options = *QUICK, "--epochs", 2, "--checkpoint-seconds", 0
    assert "not finite" in cli("train", data, tmp_path / "run", *options, status=1).stderr
    tensors, position = load_tensors(tmp_path / "run/checkpoint.safetensors")
    assert position["step"] == 3
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_folder_is_never_taken_over(cli, run, data, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    others = {
        ("--seed", 1): "its seed is 0, not 1",
        ("--set", "cbam=false"): "its cbam is unset, not False",
        ("--init", run): "its start is random weights",
        ("--exclude-flag", "blur"): "its exclude_flags",
        ("--model", "resnet18"): "its model",
    }
    for options, message in others.items():
        assert message in cli("train", data, copy, *QUICK, *options, status=1).stderr
    assert "is not a run" in cli("train", data, data, *QUICK, status=1).stderr
    cli("split", data)
    assert "keeps the clips that it started with" in cli("train", data, copy, *QUICK).stderr
    lipdata.relabel(data, lipdata.Selection(clips=["ma/s1_01.mp4"]), label="wu")
    assert "relabelled" in cli("train", data, copy, *QUICK, status=1).stderr
    assert (copy / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()


def test_weights_are_safe_without_their_checkpoint(before_step, cli, run, data, tmp_path):
    finished = shutil.copytree(run, tmp_path / "finished")
    (finished / "checkpoint.safetensors").unlink()
    assert "finished already" in cli("train", data, finished, *QUICK).stderr
    command = "train", data, tmp_path / "begun", *QUICK, "--epochs", 4
    before_step(4, lambda _: signal.raise_signal(signal.SIGTERM))
    cli(*command, status=75)
    (tmp_path / "begun/checkpoint.safetensors").unlink()
    assert "cannot resume" in cli(*command, status=1).stderr


def test_a_leak_is_refused_unless_allowed_and_then_stays_on_record(cli, declared, tmp_path):
    data, run = declared(lambda name: "test" if "02" in name else "train"), tmp_path / "run"
    assert "Speaker s1 is in" in cli("train", data, run, *QUICK, status=1).stderr
    assert not run.exists()
    assert cli("train", data, run, *QUICK, "--allow-leaks", "--json")["speaker_dependent"]
    assert "split leaks: shared_speaker" in cli("evaluate", run, data).stdout


def test_an_official_split_that_leaks_draws_only_a_warning(cli, prepare, shared_videos, tmp_path):
    for word in ("ma", "wu"):
        videos = sorted((shared_videos / word).iterdir())
        for side, chosen in {"train": videos[:4], "val": videos[4:], "test": videos[:1]}.items():
            (folder := tmp_path / "lrw" / word.upper() / side).mkdir(parents=True)
            for number, video in enumerate(chosen, 1):
                shutil.copy(video, folder / f"{word.upper()}_{number:05}.mp4")
    cli("prepare", tmp_path / "lrw", tmp_path / "data", "--layout=lrw", "--frames=6", "--workers=0")
    assert (
        "official split leaks" in cli("train", tmp_path / "data", tmp_path / "run", *QUICK).stderr
    )


def test_a_split_by_clip_is_labelled_speaker_dependent(cli, data, tmp_path):
    cli("split", data, "--by", "clip")
    assert "speaker-dependent" in cli("train", data, tmp_path / "run", *QUICK).stdout
    assert cli("evaluate", tmp_path / "run", data, "--json")["speaker_dependent"] is True


@pytest.mark.parametrize("others", ["train", ""])
def test_validation_is_carved_from_the_training_speakers(others, declared, tmp_path):
    data = declared(lambda name: "test" if name.startswith("s3") else others)
    assert not small_run(data, tmp_path / "run").speaker_dependent
    assert sorted(map(sorted, used(tmp_path / "run", data, "speaker"))) == [["s1"], ["s2"]]


def test_a_run_is_scored_under_the_fold_that_it_trained_under(cli, data, tmp_path):
    cli("split", data, "--name", "folds", "--folds", 3)
    cli("train", data, tmp_path / "run", *QUICK, "--split-name", "folds.2")
    scored = lipmodels.evaluate(tmp_path / "run", data)
    assert (scored.split_name, scored.trained_on, scored.validated_on) == ("folds.2", 0, 0)
    assert scored.speaker_dependent is False
    other = cli("evaluate", tmp_path / "run", data, "--split-name", "folds.1", "--json")
    assert other["trained_on"] + other["validated_on"] == 4
    assert (
        "its split"
        in cli("train", data, tmp_path / "run", *QUICK, "--split-name", "folds.1", status=1).stderr
    )


def test_flagged_clips_are_left_out_of_training_only(cli, prepare, videos, tmp_path):
    for speaker in (1, 2, 3):
        record(videos / f"ma/s{speaker}_03.mp4", face("ma", speaker=speaker, take=3) // 4)
    prepare(videos, tmp_path / "data", SHORT)
    result = cli(
        "train", tmp_path / "data", tmp_path / "run", *QUICK, "--exclude-flag=dark", "--json"
    )
    assert (result["train_clips"], result["validation_clips"]) == (8, 5)


def test_fine_tuning_inherits_all_but_the_new_words(cli, prepare, run, shared_videos, tmp_path):
    shutil.copytree(shared_videos / "wu", tmp_path / "in/wu")
    shutil.copytree(shared_videos / "ma", tmp_path / "in/太阳")
    prepare(tmp_path / "in", tmp_path / "large", lipdata.CropSettings(112, frames=6))
    command = "train", tmp_path / "large", tmp_path / "tuned", "--init", run, "--epochs", 1
    assert "do not fit" in cli(*command, "--set", "tcn_width=32", status=1).stderr
    assert f"holds {SMALL}" in cli(*command, "--model", "resnet18", status=1).stderr
    cli(*command, "--learning-rate", 1e-9, "--set", "dropout=0")
    old, new = Run.read(run), Run.read(tmp_path / "tuned")
    assert (new.config, new.normalisation) == (old.config.changed(dropout=0), old.normalisation)
    assert (new.crop.size, new.captions["太阳"]) == (112, "太阳 tài yáng")
    before, after = (
        dict(own.trained_model(folder, torch.device("cpu")).named_parameters())
        for own, folder in ((old, run), (new, tmp_path / "tuned"))
    )
    assert all(
        torch.allclose(before[n], after[n], atol=1e-6) for n in before if "classifier" not in n
    )
    rows = before["classifier.1.weight"], after["classifier.1.weight"]
    assert torch.allclose(
        rows[0][old.labels.index("wu")], rows[1][new.labels.index("wu")], atol=1e-6
    )
    assert RunClips.read(tmp_path / "tuned").learnt >= RunClips.read(run).learnt


def test_clips_of_any_length_train_and_are_scored_as_predict_sees_them(prepare, tmp_path):
    for take in range(6):
        word = ("ma", "wu")[take % 2]
        record(tmp_path / f"in/{word}/{take}.mp4", face(word, frames=5 + take, take=take))
    prepare(tmp_path / "in", tmp_path / "data", lipdata.CropSettings(112, 4, frames=None))
    assert small_run(tmp_path / "data", tmp_path / "run", **EVERYTHING).speaker_dependent
    (tmp_path / "run/calibration.json").unlink()  # The loss is that of the uncalibrated logits.
    predictions = lipmodels.Predictor(tmp_path / "run").each(tmp_path.glob("in/*/*"))
    right = [
        p.probability if p.label == Path(p.source).parent.name else 1 - p.probability
        for p in predictions
    ]
    scored = lipmodels.evaluate(tmp_path / "run", tmp_path / "data", "all")
    assert scored.loss == pytest.approx(-np.log(right).mean(), abs=1e-3)


def test_the_loader_gives_the_clips_asked_for(shared_dataset):
    data, batches = lipdata.open(shared_dataset), [np.array([n, 11 - n, n]) for n in range(12)]
    loader = Loader(data, ["wu", "ma"], torch.device("cpu"))
    for positions, batch in zip(batches, loader.load(batches), strict=True):
        clips = [data[position] for position in positions]
        assert np.array_equal(batch.frames, [clip.frames for clip in clips])
        assert batch.classes.tolist() == [clip.label == "ma" for clip in clips]
        assert batch.words.tolist() == [list(clip.word or (7, 22)) for clip in clips]


@pytest.mark.parametrize("name", ["run.json", "clips.json", "model.safetensors"])
def test_a_damaged_run_names_its_file(name, cli, run, data, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / name).write_bytes((copy / name).read_bytes()[:50])
    assert name in cli("evaluate", copy, data, status=1).stderr


@pytest.mark.parametrize(
    "name", ["1-effnetv2-t", f"1-{SMALL}", "2-resnet18-dctcn-boundary", "2-compact"]
)
def test_runs_of_each_version_still_describe_their_networks(name):
    """Never regenerate these. They hold each weight's name and shape, and no weights."""
    folder = FIXTURES / f"run-{name}"
    run = Run.read(folder)
    weights = build(run.config, len(run.labels)).state_dict()
    shapes = {name: list(weight.shape) for name, weight in weights.items()}
    assert shapes == json.loads((folder / "shapes.json").read_bytes())
    assert (len(RunClips.read(folder).train), len(read_history(folder))) == (8, 1)
    assert [(scored.clips, scored.split) for scored in read_evaluations(folder)] == [(4, "val")]


def test_a_version_2_calibration_still_reads():
    stored = read_record(FIXTURES / "run-2-compact/calibration.json", StoredCalibration)
    assert (stored.calibration.clips, stored.calibration.distance.width) == (4, 256)


def test_the_shufflenet_papers_model_inherits_no_aids(cli, run, data, tmp_path):
    options = "--recipe", "shufflenet-paper", "--set", "crop_size=88", "--epochs", 1
    assert "must adapt" in cli("train", data, tmp_path / "run", "--init", run, *options).stderr
    tuned = Run.read(tmp_path / "run")
    assert (tuned.config, tuned.normalisation.kind) == (
        model_config(SMALL, tcn_width=16),
        "dataset",
    )
    before = load_recipe("lrw-pretraining", SMALL)
    assert (before.normalisation, before.model_changes["feature_norm"]) == ("dataset", False)


def test_a_version_1_run_resumes_with_what_its_recipe_meant_then(cli, data, tmp_path):
    command = "train", data, tmp_path / "run", *QUICK, "--recipe", "lrw-pretraining"
    cli(
        *command,
        "--set=as_published=false",
        "--set=normalisation=motion",
        "--set=feature_norm=true",
    )
    assert "another experiment" in cli(*command, status=1).stderr
    stored = json.loads((file := tmp_path / "run/run.json").read_bytes())
    released = json.loads((FIXTURES / "run-1-effnetv2-t/run.json").read_bytes())["recipe"]
    recipe = {name: stored["recipe"][name] for name in released}
    file.write_text(json.dumps(stored | {"lipdata_run": 1, "recipe": recipe}))
    assert "speed is 0.0, not 0.2" in cli(*command, "--set=speed=0.2", status=1).stderr
    assert "finished already" in cli(*command).stderr


def test_fine_tuning_holds_out_nothing_that_the_first_run_learnt(run, data, tmp_path):
    for seed in (1, 2):
        small_run(data, tmp_path / f"tuned{seed}", init=run, seed=seed)
        held = RunClips.read(tmp_path / f"tuned{seed}").validation
        assert held
        assert held.keys().isdisjoint(RunClips.read(run).train)


def test_each_side_keeps_its_evaluation_and_lost_weights_are_named(cli, run, data, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("evaluations"))
    for side in ("train", "test"):
        lipmodels.evaluate(copy, data, side)
    assert {found.split for found in read_evaluations(copy)} == {"train", "val"}
    (copy / "model.safetensors").unlink()
    assert "is missing" in cli("train", data, copy, *QUICK, status=1).stderr
