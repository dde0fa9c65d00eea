import json
import logging
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings
from lipcli.main import main
from manual import run_examples

import lipdata
from lipdata.synthetic import write_class_folders

# Tests already run side by side, and torch's idle threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cropper():
    return lipdata.Cropper()


@pytest.fixture(scope="session")
def shared_videos(tmp_path_factory):
    """2 words x 3 speakers x 2 takes. Tests that change them use `videos`."""
    folder = tmp_path_factory.mktemp("videos")
    write_class_folders(folder, ("ma", "wu"), speakers=3, takes=2)
    return folder


@pytest.fixture
def videos(shared_videos, tmp_path):
    return shutil.copytree(shared_videos, tmp_path / "videos")


@pytest.fixture(scope="session")
def prepare():
    """`prepare_dataset` in this process, which saves starting workers."""

    def run(source, dataset, *arguments, **options):
        options.setdefault("execution", lipdata.Execution(workers=0))
        return lipdata.prepare_dataset(source, dataset, *arguments, **options)

    return run


@pytest.fixture(scope="session", params=["webdataset", "hdf5"])
def shared_dataset(request, shared_videos, prepare, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    prepare(shared_videos, folder / "whole", storage=lipdata.Storage(request.param))
    return lipdata.convert(folder / "whole", folder / "dataset", shard_clips=5).path


@pytest.fixture
def dataset(shared_dataset, tmp_path):
    """`shared_videos` in three shards, in each format in turn."""
    return shutil.copytree(shared_dataset, tmp_path / "dataset")


@pytest.fixture
def cli():
    """Runs a command, checks its exit status, and fails on a traceback."""

    def run(*arguments, status=0, answer=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    yield run
    for package in ("lipdata", "lipmodels"):
        logging.getLogger(package).handlers.clear()
        logging.getLogger(package).setLevel(logging.NOTSET)


@pytest.fixture
def follow(cli, videos, dataset, tmp_path, monkeypatch):
    """Runs a page's examples, in a folder that holds `videos` and `dataset`."""
    monkeypatch.chdir(tmp_path)
    return lambda name: run_examples(name, cli)


@pytest.fixture(scope="session")
def real_data():
    """GRID recordings, which are not part of the project. See docs/benchmarks.md."""
    folder = Path(os.environ.get("LIPDATA_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not (folder / "grid").is_dir():
        pytest.skip("no real recordings; set LIPDATA_TEST_DATA")
    return folder
