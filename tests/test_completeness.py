"""Every reader sees the same clips, and whatever is incomplete or left over is reported."""

import shlex
import shutil

import numpy as np
import pytest
import torch
import webdataset
from checks import all_bytes, contents, shards
from lab import (
    CROP,
    all_text,
    assert_stock_readers_agree,
    facts,
    film,
    film_all,
    grow,
    stock,
    table,
)

import lipdata
import lipdata.splits
from lipdata import Selection, SplitOptions
from lipdata.errors import DatasetError

FLAT = "{word}/{speaker}_{take:02d}.mp4"


@pytest.fixture
def root(tmp_path):
    return film_all(tmp_path / "videos", FLAT, speakers=("s1", "s2", "s3", "Ottoline"))


@pytest.fixture
def out(root, tmp_path):
    grow(root, tmp_path / "my data")
    return tmp_path / "my data"


def kinds(dataset):
    return {problem.kind for problem in lipdata.verify(dataset)}


@pytest.mark.parametrize("shard_format", ["webdataset", "hdf5"])
def test_stock_readers_follow_every_change(shard_format, root, tmp_path):
    out = tmp_path / "out"
    grow(root, out, storage=lipdata.Storage(shard_format))
    film(root / "yao/s1_01.mp4")
    for change in (
        lambda: lipdata.make_split(out, SplitOptions((2, 1, 1))),
        lambda: lipdata.make_split(out, SplitOptions((2, 1, 1), seed=1), redo=True),
        lambda: grow(root, out),
        lambda: lipdata.relabel(out, Selection(clips=["ma/s1_01.mp4"]), label="new"),
        lambda: lipdata.make_split(out, SplitOptions(folds=2)),
        lambda: lipdata.splits.use_split(out, "folds.2"),
        lambda: lipdata.drop_split(out, "folds"),
    ):
        before = lipdata.open(out).fingerprint, lipdata.open(out).split_name
        change()
        assert_stock_readers_agree(out)
        assert lipdata.verify(out) == []
        assert lipdata.open(out).fingerprint != before[0] or before[1] == "folds.1"


def test_two_workers_can_stream_any_side(out):
    lipdata.make_split(out, SplitOptions((2, 1, 1)))
    paths = sorted(map(str, out.glob("shards/test-*.tar")))
    stream = webdataset.WebDataset(paths, shardshuffle=False).decode()
    loader = torch.utils.data.DataLoader(stream, batch_size=None, num_workers=2)
    expected = lipdata.open(out).split("test").column("id")
    assert sorted(sample["__key__"] for sample in loader) == sorted(expected)


def test_an_open_dataset_outlives_the_rewriting_of_its_shards(out):
    reader = lipdata.open(out)
    before = [(clip.id, clip.speaker, clip.frames) for clip in reader]
    for seed in (0, 1):
        lipdata.make_split(out, SplitOptions((2, 1, 1), seed=seed), redo=True)
        lipdata.relabel(out, Selection(speakers=["s1"]), speaker=f"p{seed}")
        for position, (clip_id, speaker, frames) in enumerate(before):
            assert (reader[position].id, reader[position].speaker) == (clip_id, speaker)
            assert np.array_equal(reader.frames(position), frames)


def test_a_dataset_too_large_to_sort_is_hidden_from_stock_readers(out, root, tmp_path, monkeypatch):
    monkeypatch.setattr("lipdata.store.rewriting.MOST_BYTES_FOR_A_SPLIT", 0)
    reader, before = lipdata.open(out), {path.read_bytes() for path in shards(out)}
    lipdata.make_split(out, SplitOptions((2, 1, 1)))
    assert {path.read_bytes() for path in out.glob("mixed-shards/*")} == before
    assert len(list(reader)) == 16
    film(root / "ma/s1_09.mp4")
    grow(root, out)
    lipdata.remove(out, Selection(speakers=["Ottoline"]))
    assert (stock(out), lipdata.verify(out), len(list(lipdata.open(out)))) == ([], [], 13)
    assert "Ottoline" not in all_text(out)
    assert_stock_readers_agree(lipdata.convert(out, tmp_path / "copy").path)
    lipdata.drop_split(out, "default")
    assert_stock_readers_agree(out)


def test_a_copy_without_deletion_is_not_intact(cli, out, tmp_path, caplog):
    lipdata.write_report(out, landmark_frames=0)
    mirror = shutil.copytree(out, tmp_path / "the mirror")
    lipdata.remove(out, Selection(speakers=["Ottoline"]))
    shutil.copytree(out, mirror, dirs_exist_ok=True)
    problems = cli("verify", mirror, "--json", status=1)["problems"]
    assert {found["file"].rpartition(".")[2] for found in problems} == {"tar", "parquet", "html"}
    assert shlex.quote(str(mirror)) in cli("info", mirror).stdout
    caplog.clear()
    lipdata.open(mirror)
    assert "is incomplete" in caplog.text
    cli("verify", mirror, "--repair")
    assert all_bytes(mirror / "shards").keys() == {mirror / "shards" / p.name for p in shards(out)}
    assert "Ottoline" not in all_text(mirror)
    cli("verify", mirror)


def test_a_foreign_file_among_the_shards_is_reported_and_kept(cli, out):
    shutil.copy(shards(out)[0], out / "shards/backup.tar")
    assert "backup.tar" in cli("verify", out, "--repair", status=1).stderr
    assert (out / "shards/backup.tar").exists()


def test_a_missing_current_split_is_never_replaced_unasked(cli, out):
    cli("split", out, "--name", "older", "--freeze")
    cli("split", out, "--name", "paper", "--seed", 1)
    (out / "splits/paper.parquet").unlink()
    assert kinds(out) == {"missing_split"}
    assert "paper.parquet" in cli("info", out).stdout
    for command in (["validate", out], ["split", out], ["verify", out, "--repair"]):
        assert "--drop paper" in cli(*command, status=1).stderr
    cli("split", out, "--drop", "paper")
    assert (lipdata.open(out).split_name, kinds(out)) == (None, set())
    assert "--yes" in cli("split", out, "--drop", "older", status=1).stderr
    cli("split", out, "--drop", "older", "--yes")
    assert lipdata.open(out).split_names == []


def test_a_dataset_is_incomplete_until_every_task_has_finished(cli, root, tmp_path):
    def task(number):
        execution = lipdata.Execution(workers=0, task_index=number, num_tasks=3)
        lipdata.prepare_dataset(root, out, CROP, execution=execution)

    out = tmp_path / "array"
    task(1)
    assert "2 of its 3 tasks (0, 2)" in cli("verify", out, status=1).stdout
    assert cli("info", out, "--json")["unfinished"]
    cli("verify", out, "--repair", status=1)
    given_up = shutil.copytree(out, tmp_path / "given-up")
    cli("verify", given_up, "--abandon")
    assert kinds(given_up) == set()
    for number in (0, 2, 1):
        task(number)
    assert (kinds(out), len(lipdata.open(out))) == (set(), 16)


@pytest.mark.parametrize("lost", ["shards", "shards and a repair", "shards and the index"])
def test_a_backups_shards_undo_no_correction(lost, tmp_path):
    def manifest(word, speaker, start):
        rows = f"a.mp4,{word},{speaker},0.1,0.3", f"a.mp4,wu,s1,{start},0.9", "b.mp4,ma,s2,0.1,0.3"
        return table(tmp_path / "lab/m.csv", "path,label,speaker,start,end", *rows)

    out = tmp_path / "out"
    for name in "ab":
        film(tmp_path / f"lab/{name}.mp4", frames=30)
    grow(manifest("ma", "s1", 0.6), out)
    backup = shutil.copytree(out / "shards", tmp_path / "backup")
    corrected = manifest("yao", "s2", 0.66)
    grow(corrected, out, yes=True)
    before = contents(out)
    shutil.rmtree(out / "shards")
    if "repair" in lost:
        lipdata.repair(out)
    if "index" in lost:
        next(out.glob("index-*")).unlink()
    shutil.copytree(backup, out / "shards", dirs_exist_ok=True)
    lipdata.repair(out)
    assert sorted(facts(out, "label", "speaker").values()) == [("ma", "s2"), ("yao", "s2")]
    assert [(found.reason, found.start) for found in lipdata.open(out).rejected] == [("lost", 0.66)]
    assert_stock_readers_agree(out)
    assert grow(corrected, out).stored == 1
    assert (contents(out), lipdata.verify(out)) == (before, [])


def test_an_incomplete_dataset_is_not_copied(root, tmp_path):
    execution = lipdata.Execution(workers=0, task_index=0, num_tasks=2)
    lipdata.prepare_dataset(root, tmp_path / "half", CROP, execution=execution)
    with pytest.raises(DatasetError, match="incomplete"):
        lipdata.convert(tmp_path / "half", tmp_path / "copy")
