"""Datasets of synthetic mouth crops, which need no face model and so are quick to make."""

import csv
import zlib

import cv2
import numpy as np

import lipdata


def moving_texture(seed, frames=12, side=24):
    noise = np.random.default_rng(zlib.crc32(seed.encode())).uniform(0, 255, (frames, 6, 6))
    return np.stack([cv2.resize(frame, (side, side)) for frame in noise]).astype(np.uint8)


def takes(speakers, words=("ma", "wu"), count=2, **columns):
    return [
        {"path": f"{word}-{speaker}-{take}.npz", "label": word, "speaker": speaker, **columns}
        for speaker in speakers
        for word in words
        for take in range(count)
    ]


def add(dataset, rows):
    """Prepare manifest rows. `like` names the pixels' seed, and `frames` and `side` their shape."""
    source = dataset.with_name(f"{dataset.name}-source")
    source.mkdir(exist_ok=True)
    for row in rows:
        shape = {name: row[name] for name in ("frames", "side") if name in row}
        if not (source / row["path"]).exists():
            np.savez(
                source / row["path"], data=moving_texture(row.get("like", row["path"]), **shape)
            )
    manifest = source / f"{len(list(source.glob('*.csv')))}.csv"
    with manifest.open("w", encoding="utf-8", newline="") as file:
        columns = ["path", "label", "speaker", "split", "start", "end"]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    outcome = lipdata.prepare_dataset(
        manifest,
        dataset,
        lipdata.CropSettings(frames=12, precropped=True),
        execution=lipdata.Execution(workers=0),
        same_speakers=True,
    )
    assert outcome.stored == len(rows)
    return dataset


def sides(dataset, split_name=None):
    data = lipdata.open(dataset, split_name)
    return dict(zip(data.column("id"), data.column("split"), strict=True))


def speakers_on(dataset, split_name=None):
    data = lipdata.open(dataset, split_name)
    return {side: set(data.split(side).column("speaker")) for side in data.splits}
