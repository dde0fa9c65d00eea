"""When `predict` is confident, what it reads in a long video, and what int8 costs.

The model is a small one of a user's own, which learns the synthetic words in a second.
"""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from recordings import face, record
from torch import nn

import lipdata
import lipmodels
from lipmodels.deployment import open_engine
from lipmodels.quantisation import run as quantising
from lipmodels.quantisation.layers import rearrange_for_int8
from lipmodels.runs import Run, RunClips

WORDS = "ma", "wu"


class Small(nn.Module):
    def __init__(self, words):
        super().__init__()
        self.pictures = nn.Sequential(nn.AvgPool2d(4), nn.Conv2d(1, 8, 5, 2), nn.SiLU())
        self.pictures.extend([nn.Conv2d(8, 8, 3, 2), nn.PReLU(8), nn.Flatten(), nn.Linear(128, 16)])
        self.head = nn.Linear(16, words)

    def steps(self, clips):
        return self.pictures(clips.transpose(1, 2).flatten(0, 1)).unflatten(0, (-1, clips.shape[2]))

    def forward(self, clips, _lengths):
        return self.head(self.steps(clips).abs().mean(1))


class Voting(Small):
    """Its linear layer reads each frame, so it has no one vector for a clip."""

    def forward(self, clips, _lengths):
        return self.head(self.steps(clips).abs()).mean(1)


class Wide(Small):
    def __init__(self, words):
        super().__init__(words)
        self.head = nn.Linear(16 * 2000, words)

    def forward(self, clips, _lengths):
        return self.head(self.steps(clips).abs().mean(1).repeat(1, 2000) / 2000)


def trained(dataset, run, network):
    lipmodels.register_model(network.__name__, network)
    settings = {"epochs": 25, "learning_rate": 0.01, "normalisation": "motion"}
    lipmodels.train(dataset, run, network.__name__, device="cpu", **settings)
    return run


@pytest.fixture(scope="module")
def folder(shared_videos, prepare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("confident")
    prepare(shared_videos, folder / "data")
    lipmodels.export_onnx(trained(folder / "data", folder / "run", Small), folder / "model.onnx")
    return folder


@pytest.fixture(params=["run", "model.onnx"])
def predictor(request, folder):
    return lipmodels.Predictor(folder / request.param)


def test_a_dataset_is_read_as_its_videos_are(cli, folder, shared_videos, predictor):
    clips = list(lipdata.open(folder / "data"))
    listed = cli("predict", folder / "model.onnx", folder / "data", "--json")
    assert [(one["id"], one["source"]) for one in listed] == [(c.id, c.source) for c in clips]
    assert [one["label"] for one in listed] == [clip.label for clip in clips]
    assert sum(one["confident"] for one in listed) >= 10
    video, first = predictor(shared_videos / clips[0].source), listed[0]
    assert (video.start, video.end) == (first["start"], first["end"])
    assert video.end - video.start == pytest.approx(29 / 25)
    assert video.probability == pytest.approx(first["probability"], abs=1e-4)
    assert [part.label for part in video.utterances] == [video.label]


def test_evaluate_gives_the_error_of_the_probabilities_that_predict_gives(folder):
    scored = lipmodels.evaluate(folder / "run", folder / "data", "all")
    chances = [one.probability for one in lipmodels.Predictor(folder / "run").each(folder / "data")]
    assert (scored.calibrated, scored.accuracy) == (True, 1)
    assert scored.calibration_error == pytest.approx(1 - np.mean(chances), abs=1e-4)


def test_a_still_mouth_is_never_confident(folder, predictor, tmp_path):
    record(tmp_path / "still.mp4", face("ma")[[14] * 29])
    frozen = lipdata.open(folder / "data")[0].frames[[14] * 29]
    for answer in (predictor(tmp_path / "still.mp4"), predictor.read(frozen)):
        assert (answer.confident, answer.doubts[0]) == (False, "still_mouth")
        assert "not confident: the mouth is still" in str(answer)


def test_motion_that_is_no_known_word_is_not_confident(folder, predictor):
    frames = lipdata.open(folder / "data")[0].frames
    assert predictor.read(frames).confident
    assert "unfamiliar" in predictor.read(frames.swapaxes(1, 2)).doubts


def test_each_utterance_gets_a_word_and_its_times(predictor, tmp_path):
    said, parts = ["ma", "wu", "ma"], []
    for word in said:
        frames = face(word, speaker=1)
        parts.append(np.concatenate([frames[[0] * 15], frames, frames[[-1] * 15]]))
    record(tmp_path / "three.mp4", np.concatenate(parts))
    answer = predictor(tmp_path / "three.mp4")
    assert [part.label for part in answer.utterances] == said
    middles = [(part.start + part.end) / 2 for part in answer.utterances]
    assert middles == pytest.approx((np.arange(3) + 0.5) * len(parts[0]) / 25, abs=0.3)
    assert (answer.confident, "several_words" in answer.doubts) == (False, True)
    assert len(str(answer).splitlines()) == 4


def test_speech_that_outlasts_any_word_is_not_one_confident_word(predictor, tmp_path):
    record(tmp_path / "long.mp4", np.concatenate([face(word)[7:22] for word in WORDS * 3]))
    assert "several_words" in predictor(tmp_path / "long.mp4").doubts


def test_a_calibration_belongs_to_its_weights_and_can_be_made_again(cli, folder, tmp_path):
    run, data = shutil.copytree(folder / "run", tmp_path / "run"), folder / "data"
    file = run / "calibration.json"
    made = json.loads(file.read_bytes())
    file.write_text(json.dumps(made | {"weights": "others"}), encoding="utf-8")
    assert not any(one["confident"] for one in cli("predict", run, data, "--json"))
    assert "lipdata calibrate" in cli("predict", run, data).stderr
    trained(data, run, Small)
    assert json.loads(file.read_bytes()) == made
    made["calibration"]["distance"]["means"] = "AAAA"
    file.write_text(json.dumps(made), encoding="utf-8")
    assert "is damaged" in cli("predict", run, data, status=1).stderr
    cli("calibrate", run, data)
    assert open_engine(run).card == open_engine(folder / "run").card


def test_imported_weights_are_calibrated_on_a_datasets_own_sides(cli, folder, tmp_path):
    run, data = (shutil.copytree(folder / name, tmp_path / name) for name in ("run", "data"))
    replace(Run.read(run), imported="theirs.pth").save(run)
    assert "lipdata split" in cli("calibrate", run, data, status=1).stderr
    cli("split", data)
    assert cli("calibrate", run, data, "--json")["clips"] == len(lipdata.open(data).split("val"))


def test_too_few_validation_clips_back_no_confidence_and_that_is_said(folder, tmp_path, caplog):
    data, run = lipdata.open(folder / "data"), shutil.copytree(folder / "run", tmp_path / "run")
    left_out = list(RunClips.read(run).validation)[2:]
    lipmodels.calibrate(
        run, data.take([n for n, clip in enumerate(data) if clip.id not in left_out])
    )
    assert "will never be confident" in caplog.text
    assert "uncalibrated" in lipmodels.Predictor(run).read(data[0].frames).doubts


@pytest.mark.parametrize("network", [Voting, Wide])
def test_a_network_without_usable_features_is_judged_by_its_logits(network, folder, tmp_path):
    predictor = lipmodels.Predictor(trained(folder / "data", tmp_path / "run", network))
    assert predictor.card.calibration.reads_logits
    assert any(one.confident for one in predictor.each(folder / "data"))


def test_int8_is_measured_and_reads_the_same_words(cli, folder, tmp_path):
    file = tmp_path / "int8.onnx"
    measured = cli("export", folder / "run", file, "--int8", "--json")["int8"]
    assert measured == {"clips": 4, "float_accuracy": 1, "accuracy": 1, "agreement": 1}
    exact, rounded = (
        [one.probability for one in lipmodels.Predictor(model).each(folder / "data")]
        for model in (folder / "model.onnx", file)
    )
    assert 1e-5 < np.abs(np.subtract(exact, rounded)).max() < 0.05


def test_int8_that_loses_accuracy_is_not_written(cli, folder, tmp_path, monkeypatch):
    honest = quantising.quantise
    feeds = [{"frames": np.full((1, 29, 88, 88), 128, np.uint8)}]
    monkeypatch.setattr(
        quantising, "quantise", lambda graph, _, __, path: honest(graph, feeds, [], path)
    )
    refused = cli("export", folder / "run", tmp_path / "a.onnx", "--int8", status=1)
    assert "no file was written" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_int8_asks_for_a_dataset_that_has_moved(cli, folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    stored = json.loads((run / "calibration.json").read_bytes()) | {"dataset": "gone"}
    (run / "calibration.json").write_text(json.dumps(stored), encoding="utf-8")
    assert "--dataset" in cli("export", run, tmp_path / "a.onnx", "--int8", status=1).stderr


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("compact", {}),
        ("effnetv2-t", {}),
        ("effnetv2-t", {"stem_kernel": (3, 3), "stem_pool": True}),
        ("shufflenet-0.5-cbam", {}),
        ("resnet18-mstcn", {"tcn_width": 24}),
    ],
)
def test_rearranging_for_int8_keeps_the_numbers(name, settings):
    torch.manual_seed(0)
    network = lipmodels.create(name, 5, **settings).requires_grad_(False)
    clips = torch.randn(2, 1, 4, 88, 88)
    torch.optim.swa_utils.update_bn([clips], network)  # Otherwise the clips hardly reach the end.
    expected = network.eval()(clips)
    rearrange_for_int8(network)
    torch.testing.assert_close(network(clips), expected, atol=1e-3, rtol=1e-3)
    assert (expected[0] - expected[1]).abs().max() > 0.003
