"""Predicting from raw videos, with a run or with its ONNX file."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from recordings import face, save_images

import lipdata
import lipmodels
from lipdata.errors import LipdataError
from lipmodels.deployment import open_engine
from lipmodels.deployment.onnx_engine import OnnxEngine
from lipmodels.deployment.torch_engine import CropReader, TorchEngine

WITHOUT_TORCH = """
import sys
from lipcli.main import main
main(sys.argv[1:], standalone_mode=False)
assert not {"torch", "safetensors", "onnx"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def deployed(shared_videos, prepare, tmp_path_factory):
    """Hanzi labels, and no crop setting at its default."""
    folder = tmp_path_factory.mktemp("deployed")
    for word, hanzi in (("ma", "妈"), ("wu", "五")):
        shutil.copytree(shared_videos / word, folder / "videos" / hanzi)
    prepare(folder / "videos", folder / "dataset", lipdata.CropSettings(112, margin=4, frames=9))
    lipmodels.train(
        folder / "dataset", folder / "run", "shufflenet-0.5-cbam", epochs=1, device="cpu"
    )
    lipmodels.export_onnx(folder / "run", folder / "model.onnx")
    return folder


@pytest.fixture(params=["run", "model.onnx"])
def model(request, deployed):
    return deployed / request.param


@pytest.fixture
def video(deployed):
    return min((deployed / "videos").glob("*/*.mp4"))


@pytest.fixture
def altered(deployed, tmp_path):
    """The ONNX file with other metadata; None drops an entry."""

    def alter(**changes):
        graph = onnx.load(deployed / "model.onnx")
        entries = {entry.key: entry.value for entry in graph.metadata_props} | changes
        onnx.helper.set_model_props(graph, {key: text for key, text in entries.items() if text})
        onnx.save(graph, tmp_path / "altered.onnx")
        return tmp_path / "altered.onnx"

    return alter


def test_the_model_sees_the_pixels_that_prepare_stored(deployed, model, monkeypatch):
    seen = []
    for engine in (TorchEngine, OnnxEngine):
        monkeypatch.setattr(
            engine, "outputs", lambda _, frames, __: seen.append(frames) or (np.ones((1, 2)), None)
        )
    predictor = lipmodels.Predictor(model)
    for clip in lipdata.open(deployed / "dataset"):
        predictor(deployed / "videos" / clip.source)
        assert np.array_equal(seen.pop(), clip.frames[None, : clip.length])


def test_predictions_are_the_trained_models(cli, deployed, model):
    predictions = cli("predict", model, deployed / "videos", "--top-k", 9, "--json")
    clips = sorted(lipdata.open(deployed / "dataset"), key=lambda clip: clip.source)
    assert [p["source"] for p in predictions] == [
        str(deployed / "videos" / c.source) for c in clips
    ]
    reader = CropReader(deployed / "run", torch.device("cpu")).requires_grad_(False)
    expected = reader(torch.tensor(np.stack([clip.frames for clip in clips]))).softmax(1)
    assert expected[:, 0].std() > 1e-3
    for prediction, chances in zip(predictions, expected, strict=True):
        first, second = prediction["top"]
        assert prediction["label"] == first["label"] == reader.card.labels[chances.argmax()]
        assert prediction["probability"] == pytest.approx(chances.max().item(), abs=1e-4)
        assert first["probability"] + second["probability"] == pytest.approx(1)


def test_words_are_shown_with_pinyin(cli, model, video):
    shown = cli("predict", model, video).stdout
    assert re.search(r"妈 mā \d+\.\d%", shown)
    assert re.search(r"五 wǔ \d+\.\d%", shown)
    assert cli("predict", model, video, "--top-k", 1).stdout.count("%") == 1


def test_a_bad_video_does_not_stop_the_rest(cli, model, video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video, "good.mp4")
    Path("text.mp4").write_text("not a video", encoding="utf-8")
    Path("nothing").mkdir()
    save_images(Path("frames"), face())
    given = ["text.mp4", "./good.mp4", "missing.mp4", "nothing", "frames"]
    predictions = cli("predict", model, *given, "--json", status=1)
    assert [prediction["source"] for prediction in predictions] == given
    assert [bool(p["label"]) for p in predictions] == [False, True, False, False, True]
    assert [bool(p["error"]) for p in predictions] == [True, False, True, True, False]
    assert "no videos" in predictions[3]["error"]


def test_crops_of_another_size_are_refused(model):
    with pytest.raises(LipdataError, match=r"reads uint8 \(T, 120, 120\)"):
        lipmodels.Predictor(model).rank(np.zeros((9, 88, 88), np.uint8))


def test_an_onnx_file_predicts_without_torch(cli, deployed, video):
    arguments = "predict", deployed / "model.onnx", video, "--json"
    command = sys.executable, "-c", WITHOUT_TORCH, *arguments
    [alone] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    [expected] = cli("predict", deployed / "run", video, "--json")
    assert alone["label"] == expected["label"]
    assert alone["probability"] == pytest.approx(expected["probability"], abs=1e-4)


def test_the_file_holds_its_settings_and_no_paths(deployed):
    card = open_engine(deployed / "model.onnx").card
    assert card == open_engine(deployed / "run").card
    assert card.crop == lipdata.open(deployed / "dataset").crop
    content = (deployed / "model.onnx").read_bytes()
    for folder in (deployed, Path(lipmodels.__file__).parent, Path(torch.__file__).parent):
        assert bytes(folder) not in content


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lipdata_onnx": None}, "a file that `lipdata export` wrote"),
        ({"crop": "{"}, "lacks its labels or crop settings"),
        ({"lipdata_onnx": "3"}, "Upgrade lipdata"),
        ({"labels": '["one"]'}, "do not fit"),
    ],
)
def test_an_unusable_file_is_explained(cli, altered, video, changes, message):
    assert message in cli("predict", altered(**changes), video, status=1).stderr


def test_wrong_arguments_are_explained(cli, deployed, video, tmp_path):
    file, cut = deployed / "model.onnx", tmp_path / "cut.onnx"
    cut.write_bytes(file.read_bytes()[:5000])
    for arguments, message in (
        (("predict", cut, video), "is damaged"),
        (("predict", video, video), "neither a run's folder nor an .onnx file"),
        (("predict", tmp_path, video), "is not a run"),
        (("predict", file, video, "--device", "cuda"), "runs on the CPU"),
        (("export", deployed / "run", cut), "--overwrite"),
        (("export", deployed / "run", cut, "--dataset", tmp_path), "Only --int8"),
        (("export", deployed / "run", video, "--overwrite"), "must end in .onnx"),
    ):
        assert message in cli(*arguments, status=1).stderr
    assert cut.stat().st_size == 5000


@pytest.mark.parametrize("version", [1, 2])
def test_files_of_each_version_still_predict(version):
    """Never regenerate these. Each has that version's metadata, on a graph without weights."""
    predictor = lipmodels.Predictor(Path(__file__).parent / f"fixtures/onnx-{version}.onnx")
    answer = predictor.read(np.full((6, 88, 88), 200, np.uint8), (1, 4))
    assert (answer.top[0].caption, answer.confident) == ("妈 mā", False)
    assert (predictor.card.word_boundaries, bool(predictor.card.calibration)) == (version == 2,) * 2


def test_a_file_of_the_first_release_predicts_but_is_never_confident(cli, altered, video):
    file = altered(calibration=None, word_boundaries=None, terms=None)
    graph = onnx.load(file)
    graph.graph.output.pop()
    onnx.save(graph, file)
    [prediction] = cli("predict", file, video, "--json")
    assert prediction["label"]
    assert (prediction["confident"], "uncalibrated" in prediction["doubts"]) == (False, True)


def test_one_of_our_networks_is_quantised(deployed, tmp_path):
    file = tmp_path / "int8.onnx"
    assert lipmodels.export_onnx(deployed / "run", file, int8=True).int8.clips == 4
    assert file.stat().st_size < (deployed / "model.onnx").stat().st_size / 2


def test_an_export_that_differs_is_not_written(cli, deployed, tmp_path, monkeypatch):
    graph = onnx.load(deployed / "model.onnx")
    [bias] = (
        array for array in graph.graph.initializer if array.dims == [2] and "bias" in array.name
    )
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) + 9, bias.name))
    monkeypatch.setattr("lipmodels.export._trace", lambda _: graph)
    refused = cli("export", deployed / "run", tmp_path / "a.onnx", status=1)
    assert "differ from torch's" in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mobilenetv2", "resnet18-mstcn"])
def test_the_other_kinds_of_layer_export(deployed, tmp_path, name):
    lipmodels.train(
        deployed / "dataset", tmp_path / "run", name, epochs=1, device="cpu", tcn_width=24
    )
    assert lipmodels.export_onnx(tmp_path / "run", tmp_path / "a.onnx").largest_difference < 1e-3


@pytest.fixture
def dataset(videos, prepare, tmp_path):
    """For `follow`, in one format only, since exporting takes seconds."""
    prepare(videos, tmp_path / "dataset", lipdata.CropSettings(frames=9))


def test_the_manual(follow):
    assert follow("models.md")["logits"].shape == (2, 500)
    lipmodels.train("dataset", "run", "effnetv2-t", epochs=1, device="cpu")
    names = follow("deployment.md")
    assert len(names["predictions"]) == 12
    assert names["again"] == names["predictions"][0]
    assert names["word"] == names["guesses"][0].label
