"""Shards against the field's .npz files, and `verify`. See docs/benchmarks.md.

python benchmarks/storage.py DATA_FOLDER
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from measuring import row

import lipdata
from lipdata.disk.files import sha256


def main(videos, scratch):
    lipdata.prepare_dataset(videos, scratch / "plain", lipdata.CropSettings(margin=4))
    lipdata.export_npz(scratch / "plain", scratch / "npz")
    files = list(scratch.glob("npz/*/*/*.npz"))
    npz_bytes = sum(file.stat().st_size for file in files)

    def speed_up(read_all):
        readers = (lambda: [np.load(file)["data"].shape for file in files], read_all)
        rounds = [[timeit.timeit(reader, number=1) for reader in readers] for _ in range(5)]
        theirs, ours = np.min(rounds, axis=0)
        return theirs / ours

    for shard_format in ("webdataset", "hdf5"):
        for compress in (False, True):
            name = f"{shard_format}{', compressed' * compress}"
            data = lipdata.convert(
                scratch / "plain", scratch / name, lipdata.Storage(shard_format, compress)
            )
            frames = sum(data.column("frames_bytes")) / npz_bytes
            whole = sum(shard.bytes for shard in data.metadata.shards) / npz_bytes
            fast = speed_up(lambda data=data: [data.frames(n).shape for n in range(len(data))])
            clips = speed_up(lambda data=data: [clip.length for clip in data])
            size = f"frames {frames:.2f}, whole shards {whole:.2f}"
            row(f"{name}: size against .npz", size, *(("0.75", whole <= 0.75) if compress else ()))
            reading = f"frames {fast:.1f}x, whole clips {clips:.1f}x"
            row(f"{name}: reading against .npz", reading, *(("3x", fast >= 3) if compress else ()))
    upkeep(scratch)


def upkeep(scratch):
    for name in ("webdataset", "hdf5"):
        dataset = scratch / name
        hashing, verifying = (
            min(timeit.repeat(action, number=1, repeat=5))
            for action in (
                partial(sha256, *dataset.glob("shards/*")),
                partial(lipdata.verify, dataset),
            )
        )
        share = hashing / verifying
        row(f"{name}: verify", f"{share:.2f} of hashing's speed", "0.5", share >= 0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "digits"), Path(temporary))
