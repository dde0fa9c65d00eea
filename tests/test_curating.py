"""`verify`, `remove`, `relabel`, `convert` and `merge`."""

import hashlib
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from checks import all_bytes, contents, flip, shards
from lab import facts, film, film_all, grow, table
from recordings import face, record

import lipdata
from lipdata import Selection


def lose_index(dataset):
    for path in dataset.rglob("index*.parquet"):  # and its spare
        path.unlink()


@pytest.mark.parametrize("part", ["frames", "landmarks", "record"])
def test_a_flipped_bit_costs_one_clip(part, cli, prepare, videos, dataset):
    before, clip = contents(dataset), lipdata.open(dataset)[1]
    shard = shards(dataset)[0]
    needle = {
        "frames": clip.frames[9].tobytes(),
        "landmarks": clip.landmarks.tobytes(),
        "record": clip.source.encode(),
    }[part]
    flip(shard, shard.read_bytes().index(needle) + 4)
    [problem] = cli("verify", dataset, "--json", status=1)["problems"]
    assert (problem["kind"], problem["sources"]) == ("damaged_shard", [clip.source])
    cli("verify", dataset, "--repair")
    cli("verify", dataset)
    assert prepare(videos, dataset).stored == 1
    assert contents(dataset) == before


@pytest.mark.parametrize("damage", ["cut", "missing", "header", "renamed"])
def test_a_lost_shard_names_its_clips_and_is_redone(damage, prepare, videos, dataset):
    before, shard = contents(dataset), shards(dataset)[1]
    held = set(lipdata.open(dataset)[5:10].column("source"))
    if damage == "cut":
        shard.write_bytes(shard.read_bytes()[: shard.stat().st_size // 2])
    elif damage == "header":
        flip(shard, 1)
    else:
        shard.rename(
            shard.with_name(f"x{shard.name}") if damage == "renamed" else dataset.parent / "gone"
        )
    problem, *others = lipdata.verify(dataset)
    assert [other.kind for other in others] == ["leftover"] * (damage == "renamed")
    assert problem.sources
    assert set(problem.sources) <= held
    lipdata.repair(dataset)
    assert prepare(videos, dataset).stored == (0 if damage == "renamed" else len(problem.sources))
    assert (contents(dataset), lipdata.verify(dataset)) == (before, [])


@pytest.mark.parametrize("checksum_updated", [False, True])
def test_an_index_that_disagrees(checksum_updated, dataset):
    before, path = contents(dataset), next(dataset.glob("index-*"))
    table = pq.read_table(path)
    rows = table.to_pylist()
    rows[0]["label"] = "other"
    pq.write_table(pa.Table.from_pylist(rows[:-1], table.schema), path)
    if checksum_updated:
        metadata = json.loads((dataset / "dataset.json").read_text())
        metadata["index"]["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
        (dataset / "dataset.json").write_text(json.dumps(metadata))
    named = {source for problem in lipdata.verify(dataset) for source in problem.sources}
    assert named == {rows[0]["source"], rows[-1]["source"]}
    lipdata.repair(dataset)
    assert contents(dataset) == before


def test_removal_erases_and_lasts(cli, prepare, videos, dataset, shared_dataset):
    (videos / "ma/s2_09.mp4").touch()
    prepare(videos, dataset)
    reader = lipdata.open(dataset)
    gone = [clip for clip in reader if clip.speaker == "s2"]
    assert "4 clips" in cli("remove", dataset, "--speaker", "s2", answer="n\n", status=1).stderr
    assert len(lipdata.open(dataset)) == 12
    cli("remove", dataset, "--speaker", "s2", answer="y\n")
    everything = b"".join(all_bytes(dataset).values())
    for clip in gone:
        for trace in (
            clip.frames[14].tobytes(),
            clip.landmarks[14].tobytes(),
            clip.source.encode(),
        ):
            assert trace not in everything
    assert "s2" not in pq.read_table(next(dataset.glob("index-*")))["speaker"].to_pylist()
    with pytest.raises(lipdata.LipdataError, match="Open it again"):
        list(reader)

    lose_index(dataset)
    shutil.copytree(
        shared_dataset / "shards", dataset / "shards", dirs_exist_ok=True
    )  # from a backup
    lipdata.repair(dataset)
    assert gone[0].frames[14].tobytes() not in b"".join(all_bytes(dataset).values())
    (videos / "ma/s2_01.mp4").rename(videos / "ma/renamed.mp4")
    record(videos / "ma/s2_02.mp4", face("ma", take=8))
    outcome = prepare(videos, dataset)
    assert (outcome.removed, outcome.reasons, outcome.clips) == (4, {"withdrawn": 1}, 8)


def test_selections_narrow_and_slips_are_caught(cli, dataset):
    assert (
        "Did you mean 's1'" in cli("remove", dataset, "--speaker", "s1x", "--yes", status=1).stderr
    )
    cli("remove", dataset, "--yes", status=2)
    assert (
        cli("remove", dataset, "--speaker", "s1", "--label", "ma", "--yes", "--json")["clips"] == 2
    )
    by_id = lipdata.open(dataset)[0]
    other = next(clip for clip in lipdata.open(dataset) if clip.id != by_id.id)
    cli("remove", dataset, "--clip", by_id.id, "--clip", other.source.replace("/", "\\"), "--yes")
    assert len(lipdata.open(dataset)) == 8


def test_corrections_last(cli, prepare, videos, dataset, tmp_path):
    fingerprint = lipdata.open(dataset).fingerprint
    cli("relabel", dataset, "--clip", "ma/s1_01.mp4", "--to-label", "妈")
    cli("relabel", dataset, "--speaker", "s1", "--to-speaker", "s2")
    lose_index(dataset)
    lipdata.repair(dataset)
    assert prepare(videos, dataset).stored == 0
    for data in (lipdata.open(dataset), lipdata.convert(dataset, tmp_path / "baked")):
        clip = next(clip for clip in data if clip.source == "ma/s1_01.mp4")
        assert (clip.label, clip.class_number, clip.speaker) == ("妈", 2, "s2")
        assert data.fingerprint != fingerprint


def test_converting_loses_nothing(cli, prepare, videos, dataset, tmp_path):
    (videos / "ma/empty.mp4").touch()
    prepare(videos, dataset)
    current = dataset
    for number, options in enumerate(
        [("hdf5", "--compress"), ("webdataset",), ("hdf5", "--no-compress")]
    ):
        summary = cli(
            "convert", current, current := tmp_path / str(number), "--format", *options, "--json"
        )
        assert (summary["shards"], summary["fingerprint"]) == (2, lipdata.open(dataset).fingerprint)
        assert (summary["bytes"] < 12 * 29 * 88 * 88 * 0.7) == (number < 2)
        assert contents(current) == contents(dataset)
    assert prepare(videos, current).stored == 0
    assert "another dataset" in cli("convert", current, dataset, status=1).stderr


def test_converted_shards_keep_splits_apart_and_shuffle_a_sitting(prepare, tmp_path):
    record(tmp_path / "a.mp4", face(frames=100))
    rows = "".join(
        f"a.mp4,w{n:02d},{'test' if n > 9 else 'train'},{n / 4},{n / 4 + 0.2}\n" for n in range(12)
    )
    (tmp_path / "takes.csv").write_text("path,label,split,start,end\n" + rows)
    prepare(tmp_path / "takes.csv", tmp_path / "in")
    data = lipdata.convert(tmp_path / "in", tmp_path / "out")
    assert {shard.name.split("-")[0] for shard in shards(data.path)} == {"test", "train"}
    offsets = data.split("train").column("frames_offset")
    assert offsets != sorted(offsets)


def test_merging(cli, prepare, dataset, tmp_path):
    for word in ("WU", "aaa"):
        record(tmp_path / f"lab/{word}/s1_01.mp4", face("wu", take=len(word)))
    prepare(tmp_path / "lab", tmp_path / "b")
    prepare(tmp_path / "lab", tmp_path / "large", lipdata.CropSettings(112))
    assert (
        "size is 112, not 88"
        in cli("merge", dataset, tmp_path / "large", tmp_path / "out", status=1).stderr
    )
    assert "same people" in cli("merge", dataset, tmp_path / "b", tmp_path / "out", status=1).stderr
    summary = cli(
        "merge", dataset, tmp_path / "b", tmp_path / "out", "--speaker-prefix", "b-", "--json"
    )
    assert list(summary["labels"].items()) == [("ma", 6), ("wu", 7), ("aaa", 1)]
    assert summary["speakers"] == {"b-s1": 2, "s1": 4, "s2": 4, "s3": 4}
    assert prepare(tmp_path / "lab", tmp_path / "out").stored == 0
    assert lipdata.open(tmp_path / "out").labels == ["ma", "wu", "aaa"]
    assert lipdata.verify(tmp_path / "out") == []


def test_merging_with_an_old_copy_does_not_undo_a_removal(dataset, shared_dataset, tmp_path):
    lipdata.remove(dataset, Selection(speakers=["s1"]))
    merged = lipdata.merge([shared_dataset, dataset], tmp_path / "out", same_speakers=True)
    assert sorted(merged.column("speaker")) == ["s2"] * 4 + ["s3"] * 4


def test_a_label_cannot_lead_an_export_astray(dataset, tmp_path):
    lipdata.relabel(dataset, Selection(labels=["ma"]), label="../../up")
    assert (
        lipdata.export_npz(dataset, tmp_path / "a/b/npz")
        == len(list((tmp_path / "a/b/npz").glob("*/train/*.npz")))
        == 12
    )


def test_merging_keeps_one_of_two_near_identical_cuts(tmp_path):
    film(tmp_path / "a.mp4", frames=100)
    spans = {
        "first": ("ma,0.2,0.6", "ma,1.0,1.4", "wu,2.0,3.6"),
        "second": ("ma,0.24,0.6", "ma,1.36,1.8", "wu,2.0,2.6", "wu,3.0,3.6"),
    }
    for name, rows in spans.items():
        lines = (f"a.mp4,s1,{row}" for row in rows)
        grow(
            table(tmp_path / f"{name}.csv", "path,speaker,label,start,end", *lines), tmp_path / name
        )
    second = tmp_path / "second"
    ids = {clip.start: clip.id for clip in lipdata.open(second)}
    sides = table(tmp_path / "sides.csv", "id,split", *(f"{key},test" for key in ids.values()))
    lipdata.import_split(second, sides)
    merged = lipdata.merge([tmp_path / "first", second], tmp_path / "out", same_speakers=True)
    sides = {clip.start: clip.split for clip in merged}
    assert (sorted(sides), sides[0.2]) == ([0.2, 1.0, 1.36, 2.0, 3.0], "test")


def test_a_compressed_copy_does_not_pass_on_damage(dataset, tmp_path):
    packed = lipdata.convert(dataset, tmp_path / "packed", lipdata.Storage(compress=True))
    [row] = packed[:1].table("source", "shard", "frames_offset").to_pylist()
    flip(packed.path / "shards" / row["shard"], row["frames_offset"] + 999)
    with pytest.raises(lipdata.LipdataError, match=row["source"]):
        lipdata.convert(packed.path, tmp_path / "copy", lipdata.Storage("hdf5"))


def test_convert_refuses_what_it_would_ignore_or_mistake(cli, dataset, videos, tmp_path):
    out, crops = tmp_path / "out", tmp_path / "crops"
    lipdata.export_npz(dataset, crops)
    for source, *options in [
        (dataset, "--workers", 0),
        (dataset, "--no-compress", "--format", "npz"),
        (dataset, "--audio", "--format", "npz"),
        (dataset, "--shard-clips", 4, "--format", "npz"),
        (crops, "--split-name", "default"),
        (crops, "--shard-clips", 4),
        (crops, "--format", "npz"),
    ]:
        assert options[0] in cli("convert", source, out, *options, status=2).stderr
    shutil.copy(next(crops.rglob("*.npz")), videos / "ma/features.npz")
    for source in (videos, tmp_path / "nowhere", videos / "ma/features.npz"):
        assert "neither a dataset" in cli("convert", source, out, status=1).stderr
    (dataset / "dataset.json").unlink()
    assert "--repair" in cli("convert", dataset, out, status=1).stderr
    assert not out.exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no inode change time")
def test_an_edit_that_keeps_size_and_date_is_noticed(tmp_path):
    root, out = film_all(tmp_path / "videos", "{word}/{speaker}_0{take}.mp4"), tmp_path / "out"
    grow(root, out)
    for path, content in ((root / "ma/s1_01.mp4", b"Edit"), (root / "wu/s1_01.mp4", b"Lavf")):
        status = path.stat()
        path.write_bytes(path.read_bytes().replace(b"Lavf", content))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    [edited] = (key for key, own in facts(out, "source").items() if own == ("ma/s1_01.mp4",))
    assert lipdata.preview_changes(root, out).to_crop == 1
    outcome = grow(root, out)
    assert (outcome.stored, outcome.unchanged, outcome.retakes) == (1, 11, [edited])
    assert grow(root, out).stored == 0
