"""Reading datasets, with lipdata and without."""

import json
import pickle
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import webdataset
from checks import all_bytes, contents, everything_stored, flip, shards
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from lab import film

import lipdata
from lipdata.clip import Camera
from lipdata.curate.decisions import Reviewer
from lipdata.store.metadata import DatasetMetadata
from lipdata.store.receipts import ShardBuilder
from lipdata.store.samples import Origin, Sample
from lipdata.store.writer import Writer

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = ["webdataset", "hdf5", "webdataset-compressed", "hdf5-compressed"]


def test_stock_readers_see_the_same_clips(dataset):
    paths = [str(shard) for shard in shards(dataset)]
    if paths[0].endswith(".tar"):
        stream = webdataset.WebDataset(paths, shardshuffle=False).decode()
        stock = [(s["npy"], s["landmarks.npy"], s["cls"], s["json"]["source"]) for s in stream]
    else:
        groups = [group for path in paths for group in h5py.File(path).values()]
        stock = [
            (
                g["frames"][()],
                g["landmarks"][()],
                g.attrs["cls"],
                json.loads(g["json"][()])["source"],
            )
            for g in groups
        ]
    for (frames, landmarks, number, source), clip in zip(stock, lipdata.open(dataset), strict=True):
        assert np.array_equal(frames, clip.frames)
        assert np.array_equal(landmarks, clip.landmarks)
        assert (number, source) == (clip.class_number, clip.source)


def test_it_behaves_as_a_sequence(dataset):
    before = all_bytes(dataset)
    data = lipdata.open(dataset)
    ids = [clip.id for clip in data]
    assert (data[-1].id, data[np.int64(3)].id) == (ids[-1], ids[3])
    assert [clip.id for clip in data[2:9:3]] == ids[2:9:3]
    assert pickle.loads(pickle.dumps(data))[5].id == ids[5]
    assert np.array_equal(data.frames(7), data[7].frames)
    with pytest.raises(IndexError):
        data[12]
    with pytest.raises(lipdata.LipdataError, match="no split"):
        data.split("train")
    assert lipdata.verify(dataset) == []
    assert all_bytes(dataset) == before  # so a read-only folder will do


@given(
    clips=st.lists(
        st.tuples(
            st.integers(1, 4).flatmap(lambda t: arrays(np.uint8, (t, 88, 88))), st.text(min_size=1)
        ),
        min_size=1,
        max_size=3,
    ),
    shard_format=st.sampled_from(["webdataset", "hdf5"]),
    compressed=st.booleans(),
)
def test_any_clip_comes_back(clips, shard_format, compressed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    new = DatasetMetadata(lipdata.CropSettings(frames=None), shard_format, compressed)
    new.add_labels(text for _, text in clips)
    with Writer(folder, new) as writer, ShardBuilder(folder, new, "clips") as shard:
        for number, (frames, text) in enumerate(clips):
            count = len(frames)
            clip = lipdata.Clip(
                frames=frames,
                landmarks=np.full((count, 68, 2), np.nan, np.float32),
                times=np.zeros(count),
                filled=np.zeros(count, bool),
                first_frame=0,
                length=count,
                word=None,
                centred_by="middle",
                flags=(),
                quality={},
                camera=Camera(1, 1, 25, "x"),
                id=f"{number:020d}",
                label=text,
                class_number=0,
                speaker=text,
                source=text,
                split=None,
                start=None,
                end=None,
                extra={text: text},
            )
            shard.add(Sample.of(clip, Origin(0, "")), {})
        shard.finish().save(folder)
        writer.commit()
    data = lipdata.open(folder)
    assert len(data) == len(clips)
    for position, clip in enumerate(data):
        frames, text = clips[int(clip.id)]
        assert np.array_equal(clip.frames, frames)
        assert np.array_equal(data.frames(position), frames)
        assert (clip.label, clip.speaker, clip.extra) == (text, text, {text: text})


@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_reader_never_passes_over_damage(damage, dataset):
    data, shard = lipdata.open(dataset), shards(dataset)[0]
    if damage == "flipped":
        flip(shard, data.column("frames_offset")[4] + 999)
    else:
        shard.write_bytes(shard.read_bytes()[: data.column("frames_offset")[4]])
    if damage == "missing":
        shard.unlink()
    with pytest.raises(lipdata.LipdataError, match=shard.name):
        list(data)
    with pytest.raises(lipdata.LipdataError, match=data.column("source")[4]):
        data.frames(4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(lipdata_dataset=3), "Upgrade lipdata"),
        (lambda d: d["shards"][0].update(name="../../elsewhere-00000000.tar"), "damaged"),
        (lambda d: d["index"].update(name="/etc/index-1.parquet"), "damaged"),
        (lambda d: d["shards"].pop(), "not the dataset's"),
        (lambda d: d.pop("crop"), "field `crop`"),
        (lambda d: d["crop"].update(size=7), "size must be"),
        (lambda d: d.update(labels="ma"), "$.labels"),
        (lambda d: d.update(format="zip"), "$.format"),
    ],
)
def test_a_description_that_cannot_be_trusted_is_refused(change, message, dataset, cli):
    metadata = json.loads((dataset / "dataset.json").read_text())
    change(metadata)
    del metadata["seal"]
    metadata["seal"] = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    (dataset / "dataset.json").write_text(json.dumps(metadata))
    assert message in cli("info", dataset, status=1).stderr


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_datasets_open_whole(kind):
    """Never regenerate these: they stand for the datasets that users already hold."""
    folder = FIXTURES / f"dataset-1-{kind}"
    expected = json.loads((FIXTURES / "dataset-1.json").read_text(encoding="utf-8"))
    clips, rejected = contents(folder)
    assert json.loads(json.dumps([clips, list(map(vars, rejected))])) == expected
    assert lipdata.verify(folder) == []


@pytest.mark.parametrize("kind", KINDS)
def test_version_2_datasets_open_whole(kind, tmp_path):
    """These have sound, a roster, a withdrawal and review decisions. Never regenerate them."""
    folder = FIXTURES / f"dataset-2-{kind}"
    expected = json.loads((FIXTURES / "dataset-2.json").read_text(encoding="utf-8"))
    assert everything_stored(folder) == expected
    assert (lipdata.verify(folder), lipdata.open(folder).problems) == ([], [])
    copy = lipdata.convert(folder, tmp_path / "copy").path
    assert everything_stored(copy) == expected
    film(tmp_path / "later/太阳/s9_02.mp4")
    assert lipdata.preview_changes(tmp_path / "later", copy).rejections[0].reason == "withdrawn"
    [corrected] = (clip for clip in lipdata.open(copy) if clip.label == "星星")
    Reviewer(copy).undo(corrected.id)
    assert "星星" not in lipdata.open(copy).labels
