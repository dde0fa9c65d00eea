"""The manual's examples run, and its tables match the code."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import webdataset
from checks import shards

import lipdata
from lipdata.errors import Reason
from lipdata.flags import CHECKS

DOCS = Path(__file__).parents[1] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


@pytest.fixture
def follow(cli, videos, dataset, tmp_path, monkeypatch):
    """Runs a page's examples in order, and returns what its Python ones defined."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        names = {}
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page(name), re.DOTALL):
            if language == "python":
                exec(code, names)
            else:
                for line in code.splitlines():
                    cli(*shlex.split(line)[1:])
        return names

    return run


def test_working_with_datasets(follow):
    assert follow("datasets.md")["outcome"].stored == 12
    assert len(lipdata.open("merged")) == len(lipdata.open("imported")) == 8


def test_reading_without_lipdata(follow):
    names = follow("format.md")
    assert np.array_equal(names["frames"], lipdata.open("dataset")[-1].frames)
    packed = lipdata.convert("dataset", "packed", lipdata.Storage("webdataset", compress=True))
    stream = webdataset.WebDataset([str(*shards(packed.path))], shardshuffle=False).decode()
    for sample, clip in zip(stream, packed, strict=True):
        assert np.array_equal(names["unpack_frames"](sample["zst"], sample["json"]), clip.frames)
        assert np.array_equal(
            names["unpack_landmarks"](sample["landmarks.zst"], sample["json"]), clip.landmarks
        )


def test_every_flag_and_reason_is_listed():
    for check in CHECKS:
        limit = f"> {check.most:g}" if np.isfinite(check.most) else f"< {check.least:g}"
        assert f"| `{check.flag}` | `{check.measure}` | {limit} |" in page("crops.md")
    assert all(f"`{reason}`" in page("crops.md") for reason in Reason)
