"""Datasets at a URL, against real S3 and web servers on loopback."""

import multiprocessing
import os
import pickle
import shutil
import uuid
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import fsspec
import numpy as np
import pytest
from servers import serving
from small_runs import QUICK, SHORT, SMALL

import lipdata
import lipmodels

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def s3():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield fsspec.filesystem("s3")
    server.stop()


@pytest.fixture(params=["s3", "http", "plain http"])
def publish(request, tmp_path):
    """Gives the URL of a folder in `tmp_path`. Call it again after a change."""
    if request.param != "s3":
        with serving(tmp_path, request.param == "plain http") as server:
            yield lambda folder: f"{server.url}/{folder.name}"
        return
    system, bucket = request.getfixturevalue("s3"), uuid.uuid4().hex
    system.mkdir(bucket)

    def upload(folder):
        if stored := system.find(bucket):
            system.rm(stored)
        files = filter(Path.is_file, folder.rglob("*"))
        system.pipe(
            {f"{bucket}/{f.relative_to(tmp_path).as_posix()}": f.read_bytes() for f in files}
        )
        return f"s3://{bucket}/{folder.name}"

    yield upload


@pytest.fixture(scope="module")
def short(prepare, shared_videos, tmp_path_factory):
    """With two splits, of which the second is current."""
    folder = tmp_path_factory.mktemp("short")
    prepare(shared_videos, folder, SHORT)
    lipdata.make_split(folder, lipdata.SplitOptions(folds=3), name="三折")
    lipdata.make_split(folder, lipdata.SplitOptions(ratios=(1, 1, 1)), name="thirds")
    return folder


@pytest.fixture
def data(short, tmp_path):
    return shutil.copytree(short, tmp_path / "data")


def everything(data):
    return [(c.id, c.label, c.speaker, c.split, c.frames.tobytes(), c.times.sum()) for c in data]


def assert_reads_alike(cli, folder, url):
    assert everything(lipdata.open(url)) == everything(lipdata.open(folder))
    assert cli("info", url, "--json") == cli("info", folder, "--json") | {"path": url}
    assert cli("verify", url, "--json")["ok"]


def test_a_url_reads_as_its_folder_does(cli, data, publish):
    url = publish(data)
    assert_reads_alike(cli, data, url)
    assert lipdata.open(f"{url}/", "三折.2").digest() == lipdata.open(data, "三折.2").digest()
    with pytest.raises(lipdata.LipdataError, match="is not a dataset"):
        lipdata.open(f"{url}/nothing")


@pytest.mark.parametrize("name", ["dataset-1-hdf5", "dataset-1-webdataset-compressed"])
def test_format_1_reads_at_a_url(name, cli, publish, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    assert_reads_alike(cli, folder, publish(folder))


def test_an_archive_and_a_file_url_read_too(cli, data, tmp_path):
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "data")
    assert_reads_alike(cli, data, f"zip://data::{archive}")
    assert lipdata.open(f"file://{data}").path == data


def test_verify_finds_damage_at_a_url(data, publish):
    missing, cut, *_ = sorted(data.glob("shards/*"))
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:-90_000])
    url = publish(data)
    assert lipdata.verify(url) == lipdata.verify(data) != []
    with pytest.raises(lipdata.LipdataError, match=r"missing|cut short"):
        list(lipdata.open(url))


def test_an_open_url_follows_its_clips_to_new_shards(data, publish):
    opened, expected = lipdata.open(publish(data)), everything(lipdata.open(data))
    lipdata.make_split(data, lipdata.SplitOptions(ratios=(2, 1)), name="another")
    publish(data)
    assert everything(opened) == expected


INHERITED = []


def read_inherited():
    return everything(INHERITED[0]), INHERITED[0].split_names


@pytest.mark.skipif(os.name != "posix", reason="forks")
def test_a_url_survives_pickling_and_forking(data, publish):
    opened = lipdata.open(publish(data))
    expected = everything(opened)
    assert everything(pickle.loads(pickle.dumps(opened))) == expected
    INHERITED[:] = [opened]
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(read_inherited).result(60) == (expected, opened.split_names)


@pytest.mark.parametrize("publish", ["s3"], indirect=True)
def test_training_at_a_url_gives_the_same_run(cli, data, publish, tmp_path):
    url, scratch = publish(data), tmp_path / "scratch"
    sources = {"local": [data], "remote": [url], "copied": [url, "--copy-to", scratch]}
    results = []
    for name, (source, *options) in sources.items():
        cli("train", source, tmp_path / name, *QUICK, *options)
        scored = cli("evaluate", tmp_path / name, source, *options, "--json")
        assert scored.pop("dataset") == str(source)
        results.append(scored)
    assert results[0] == results[1] == results[2]
    assert [path for path in scratch.rglob("*") if path.is_file()] == []
    assert cli("validate", url, "--json")["leaks"] is False
    cli("convert", url, tmp_path / "downloaded")
    assert lipdata.open(tmp_path / "downloaded").fingerprint == lipdata.open(data).fingerprint


def test_a_failing_server_is_not_taken_for_a_missing_file(data, tmp_path):
    with serving(tmp_path) as server:
        url = server.url.replace("//", "//me:secret@") + "/data"
        opened, requests = lipdata.open(url), count()
        server.is_failing = lambda path: path.endswith(".tar") and next(requests) == 0
        assert np.array_equal(opened.frames(0), lipdata.open(data).frames(0))
        server.is_failing = lambda path: path.endswith("current.json")
        with pytest.raises(
            lipdata.LipdataError, match=r"current\.json cannot be read: 503"
        ) as error:
            lipdata.open(url)
    assert "secret" not in f"{error.value} {opened}"


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_metadata_service_is_asked_only_on_request(is_asked, tmp_path, monkeypatch):
    """A server of the test's own stands in for both S3 and the service."""
    with serving(tmp_path) as server:
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            if not (is_asked and name == "AWS_EC2_METADATA_DISABLED"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
        monkeypatch.setitem(fsspec.config.conf, "s3", {"skip_instance_cache": True})
        with pytest.raises(lipdata.LipdataError, match="Set AWS_ACCESS_KEY_ID"):
            lipdata.open(f"s3://{uuid.uuid4().hex}/data")
    assert any("meta-data" in path for path in server.requests) == is_asked


WRITING = """
prepare videos URL
prepare URL new
convert data URL
convert data URL --format npz
merge data data URL
split URL
split URL --use thirds
split data --export URL/split.csv
remove URL --speaker s1 --yes
relabel URL --speaker s1 --to-speaker s9
speakers URL --import people.csv
verify URL --repair
report URL
report data -o URL/report.html
train data URL
experiment stem data URL
"""


def test_whatever_writes_refuses_a_url(cli, data, videos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text("speaker,aliases\ns1,first\n")
    before = sorted(tmp_path.rglob("*"))
    with serving(tmp_path) as server:
        url = f"{server.url}/data"
        for line in WRITING.strip().splitlines():
            assert "is a URL" in cli(*line.replace("URL", url).split(), status=1).stderr, line
        for call in (
            lambda: lipdata.prepare_dataset(videos, url),
            lambda: lipdata.convert(data, url),
            lambda: lipdata.export_npz(data, url),
            lambda: lipdata.make_split(url),
            lambda: lipdata.remove(url, lipdata.Selection(["s1"])),
            lambda: lipdata.repair(url),
            lambda: lipdata.export_speakers(data, f"{url}/people.csv"),
            lambda: lipdata.write_report(data, f"{url}/report.html"),
            lambda: lipmodels.train(data, url, SMALL),
        ):
            with pytest.raises(lipdata.LipdataError, match="is a URL"):
                call()
    assert sorted(tmp_path.rglob("*")) == before
