"""To and from the TCN trainer's layout."""

import numpy as np
import pytest
from crops import add
from recordings import face, record

import lipdata

DURATIONS = {("ZOO", "train"): "0.21", ("ZOO", "test"): "0.437", ("ABOUT", "val"): "0.50"}


def test_there_and_back(cli, prepare, tmp_path):
    for (word, split), duration in DURATIONS.items():
        video = record(tmp_path / f"lrw/{word}/{split}/{word}_00001.mp4", face(take=len(split)))
        video.with_suffix(".txt").write_text(f"Duration: {duration} seconds")
    prepare(tmp_path / "lrw", tmp_path / "ours", lipdata.CropSettings(margin=4))
    said = cli("convert", tmp_path / "ours", tmp_path / "npz", "--format", "npz").stderr
    assert f"--label-path {tmp_path / 'npz/labels.txt'} --num-classes 2" in said
    ours = lipdata.open(tmp_path / "ours")
    for (word, split), duration in DURATIONS.items():
        file = tmp_path / f"npz/{word}/{split}/{word}_00001.npz"
        assert np.array_equal(np.load(file)["data"], ours.split(split)[0].frames)
        assert file.with_suffix(".txt").read_text().splitlines()[4].split(" ")[1] == duration
    assert (tmp_path / "npz/labels.txt").read_text() == "ABOUT\nZOO\n"

    (tmp_path / "npz/labels.txt").write_text("ZOO\r\nABOUT\r\n")
    np.savez(tmp_path / "npz/ZOO/test/pickled.npz", data=np.array([{}], object))
    outcome = cli("convert", tmp_path / "npz", tmp_path / "back", "--workers", 0, "--json")
    assert outcome["reasons"] == {"unreadable": 1}
    back = lipdata.open(tmp_path / "back")
    assert back.labels == ["ZOO", "ABOUT"]
    assert back.fingerprint == ours.fingerprint
    assert (back[0].word, back[0].word_duration) == (ours[0].word, ours[0].word_duration)
    described = cli("info", tmp_path / "back").stdout
    assert "another tool" in described
    assert "dlib" not in described


@pytest.mark.parametrize(
    ("words", "has_list"),
    [(["what?", "a/b", "50%25", "No", "no", "x" * 70], True), (["what?", "a/b", "50%25"], False)],
)
def test_any_word_comes_back(words, has_list, cli, tmp_path):
    data = add(tmp_path / "ours", [{"path": f"{n}.npz", "label": w} for n, w in enumerate(words)])
    lipdata.export_npz(data, tmp_path / "npz")
    if not has_list:  # as release 0.1 exported
        (tmp_path / "npz/words.json").unlink()
    cli("convert", tmp_path / "npz", tmp_path / "back", "--workers", 0)
    ours, back = lipdata.open(data), lipdata.open(tmp_path / "back")
    assert back.labels == ours.labels
    assert sorted(back.column("label")) == sorted(ours.column("label"))
