"""The manual's examples run, and its tables match the code."""

import re
import shutil
from dataclasses import fields

import numpy as np
import webdataset
from checks import shards
from manual import DOCS, page

import lipdata
from lipdata.errors import Reason
from lipdata.roi.flags import CHECKS
from lipdata.store.edits import Edits
from lipdata.store.index import SCHEMA
from lipdata.store.metadata import DatasetMetadata, PendingRun, SourceFolder, StoredFile
from lipdata.store.reviews import Review
from lipdata.store.shards import LOCATION_COLUMNS


def test_working_with_datasets(follow):
    assert follow("datasets.md")["outcome"].stored == 12
    assert len(lipdata.open("merged")) == len(lipdata.open("imported")) == 8


def test_reading_without_lipdata(follow):
    for kind in ("webdataset", "hdf5"):  # both examples read one folder
        copy = lipdata.convert("dataset", kind, lipdata.Storage(kind))
        shutil.copy(shards(copy.path)[-1], "dataset/shards/zz" + shards(copy.path)[0].suffix)
    names, last = follow("format.md"), copy[-1]
    assert np.array_equal(names["frames"], last.frames)
    assert np.array_equal(names["sample"]["npy"], last.frames)
    packed = lipdata.convert("dataset", "packed", lipdata.Storage("webdataset", compress=True))
    stream = webdataset.WebDataset(list(map(str, shards(packed.path))), shardshuffle=False).decode()
    for sample, clip in zip(stream, packed, strict=True):
        assert np.array_equal(names["unpack_frames"](sample["zst"], sample["json"]), clip.frames)
        assert np.array_equal(
            names["unpack_landmarks"](sample["landmarks.zst"], sample["json"]), clip.landmarks
        )


def test_the_format_page_names_every_stored_field():
    records = DatasetMetadata, SourceFolder, StoredFile, PendingRun, Edits, Review
    names = {field.name for record in records for field in fields(record)} - {"version"}
    names |= {*SCHEMA.names} - {*LOCATION_COLUMNS}
    assert [name for name in names if f"`{name}`" not in page("format.md")] == []


def test_every_flag_and_reason_is_listed():
    for check in CHECKS:
        limit = f"> {check.most:g}" if np.isfinite(check.most) else f"< {check.least:g}"
        assert f"| `{check.flag}` | `{check.measure}` | {limit} |" in page("crops.md")
    assert all(f"`{reason}`" in page("crops.md") for reason in Reason)


def test_speakers(follow):
    assert follow("speakers.md")["person"].speaker == "s3"
    assert set(lipdata.open("dataset").column("speaker")) == {"s1"}


def test_splits(follow):
    assert not follow("splits.md")["result"].leaks
    assert lipdata.open("dataset").split_name == "theirs"


def test_links_lead_somewhere():
    for path in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
            linked = path.parent / target if target else path
            assert linked.exists(), f"{path.name}: {target}"
            if anchor:
                headings = re.findall("^#+ (.*)", page(linked).lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{path.name}: {target}#{anchor}"
