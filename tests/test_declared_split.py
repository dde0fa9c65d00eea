"""Correcting speakers never leaves a leak in the source's own split."""

import pytest
from crops import add, sides, speakers_on, takes

import lipdata
from lipdata import Selection

APART = takes(["s1", "s2"], count=3, split="train") + takes(["s3", "s4"], split="test")


def join_by_relabelling(cli, dataset):
    return cli("relabel", dataset, "--speaker", "s3", "--to-speaker", "s1")


def join_by_table(cli, dataset):
    (table := dataset.with_name("roster.csv")).write_text("speaker,aliases\nP1,s1;s3\n")
    return cli("speakers", dataset, "--import", table)


@pytest.mark.parametrize("join", [join_by_relabelling, join_by_table])
def test_joined_speakers_get_one_side(cli, tmp_path, join):
    dataset = add(tmp_path / "lab", APART)
    declared = sides(dataset)
    assert "`corrected`, in which 4 clips have moved" in join(cli, dataset).stderr
    data = lipdata.open(dataset)
    assert (data.split_name, speakers_on(dataset)["test"]) == ("corrected", {"s4"})
    assert [name.partition("-")[0] for name in data.column("shard")] == data.column("split")
    assert cli("validate", dataset, "--json")["findings"] == []
    assert sides(dataset, "declared") == declared


def test_the_corrected_split_goes_on_following_the_source(cli, tmp_path):
    dataset = add(tmp_path / "lab", APART)
    join_by_relabelling(cli, dataset)
    add(dataset, takes(["s3"], ["yao"], 9, split="test") + takes(["s5"], split="val"))
    assert speakers_on(dataset) == {"train": {"s1", "s2"}, "val": {"s5"}, "test": {"s4"}}
    lipdata.remove(dataset, Selection(clips=["ma-s2-0.npz"]))
    copy = lipdata.convert(dataset, tmp_path / "copy")
    assert sides(copy.path) == sides(dataset)
    assert not {"lost_clips", "unassigned"} & {f.kind for f in lipdata.validate(copy).findings}
    assert cli("split", dataset, "--json")["name"] == "default"


def test_a_clip_given_to_another_speaker_follows_them(tmp_path):
    dataset = add(tmp_path / "lab", APART)
    lipdata.relabel(dataset, Selection(clips=["ma-s1-0.npz"]), speaker="s4")
    assert speakers_on(dataset) == {"train": {"s1", "s2"}, "test": {"s3", "s4"}}


def test_a_merge_that_joins_speakers_gives_them_one_side(tmp_path):
    other = takes(["s3"], ["yao"], 1, split="train") + takes(["s5"], split="test")
    parts = [add(tmp_path / "one", APART), add(tmp_path / "other", other)]
    merged = lipdata.merge(parts, tmp_path / "merged", same_speakers=True)
    assert speakers_on(merged.path) == {"train": {"s1", "s2"}, "test": {"s3", "s4", "s5"}}


@pytest.mark.parametrize(
    ("speaker", "selection"), [("s1", ["--speaker", "s1"]), ("", ["--label", "ma"])]
)
def test_a_split_that_never_kept_speakers_apart_stays_and_warns(cli, tmp_path, speaker, selection):
    rows = takes([speaker], count=4)
    rows = [row | {"split": side} for row, side in zip(rows, ["train", "test"] * 4, strict=True)]
    dataset = add(tmp_path / "lab", rows)
    assert "declared leaks" in cli("relabel", dataset, *selection, "--to-speaker", "P1").stderr
    assert lipdata.open(dataset).split_names == ["declared"]
