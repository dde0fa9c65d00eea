"""A lab's folder of tiny synthetic mouth crops, and what readers see of its dataset."""

import json
import zlib

import h5py
import pyarrow.parquet as pq
import webdataset
from crops import moving_texture

import lipdata
from lipdata.synthetic import write_video

CROP = {"frames": 4, "precropped": True}


def film(path, seed=None, frames=6):
    """The same seed gives the same bytes."""
    return write_video(path, moving_texture(seed or str(path), frames))


def film_all(root, template, words=("ma", "wu"), speakers=("s1", "s2", "s3"), count=2):
    for word in words:
        for speaker in speakers:
            for take in range(1, count + 1):
                film(root / template.format(word=word, speaker=speaker, take=take))
    return root


def move(old, new):
    new.parent.mkdir(parents=True, exist_ok=True)
    return old.rename(new)


def table(path, *lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding=encoding)
    return path


def grow(source, dataset, **options):
    return lipdata.prepare_dataset(
        source, dataset, CROP, execution=lipdata.Execution(workers=0), **options
    )


def facts(dataset, *names):
    """By id, those attributes of each clip."""
    clips = lipdata.open(dataset)
    return {clip.id: tuple(getattr(clip, name) for name in names) for clip in clips}


def stock(dataset, pattern="*"):
    """The records that webdataset or h5py finds, each with its class number and pixels' CRC."""
    found = []
    if tars := sorted(map(str, dataset.glob(f"shards/{pattern}.tar"))):
        for sample in webdataset.WebDataset(tars, shardshuffle=False).decode():
            found.append(sample["json"] | {"cls": sample["cls"], "crc": zlib.crc32(sample["npy"])})
    for path in dataset.glob(f"shards/{pattern}.h5"):
        with h5py.File(path, "r", locking=False) as shard:
            for clip in shard.values():
                own = {"cls": clip.attrs["cls"], "crc": zlib.crc32(clip["frames"][()])}
                found.append(json.loads(clip["json"][()]) | own)
    return found


def assert_stock_readers_agree(dataset):
    names = "id", "source", "label", "speaker", "split"
    ours = {
        (*(getattr(clip, name) for name in names), clip.class_number, zlib.crc32(clip.frames))
        for clip in lipdata.open(dataset)
    }
    seen = []
    for side in ("train", "val", "test", None):
        records = stock(dataset, f"{side or 'clips'}-*")
        assert all(record["split"] == side for record in records)
        seen += [
            (*(record[name] for name in names), record["cls"], record["crc"]) for record in records
        ]
    assert len(seen) == len(ours) == sum(s.count for s in lipdata.open(dataset).metadata.shards)
    assert set(seen) == ours
    assert len(list(dataset.glob("shards/*"))) == len(lipdata.open(dataset).metadata.shards)


def all_text(dataset):
    """Every byte in the folder, and the Parquet files unpacked."""
    files = [path for path in dataset.rglob("*") if path.is_file()]
    rows = (pq.read_table(path).to_pylist() for path in files if path.suffix == ".parquet")
    return "".join(
        [*map(str, rows), *(path.read_bytes().decode(errors="replace") for path in files)]
    )
