"""Every executor gives the same dataset, and survives its workers."""

import os
import subprocess
import sys

import pytest
from checks import contents

import lipdata
from lipdata.faces.downloads import cache_folder, find
from lipdata.faces.model_files import DLIB_TREES
from lipdata.prepare.options import array_task

SABOTAGE = """
import os, signal, sys, time

def sabotage(event, arguments):
    path = str(arguments[0]) if event == "open" else ""
    if path.endswith("crash.mp4"):
        os.kill(os.getpid(), signal.SIGKILL)
    if path.endswith("hang.mp4"):
        time.sleep(600)
    if path.endswith("wu/s2_01.mp4") and not os.path.exists({killed!r}):
        os.mkdir({killed!r})
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(sabotage)
"""


@pytest.fixture
def sabotaged(videos, tmp_path, monkeypatch):
    """New processes die on crash.mp4, hang on hang.mp4, and are killed once on a good file."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        SABOTAGE.format(killed=str(tmp_path / "killed"))
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    for name in ("crash", "hang"):
        (videos / f"ma/{name}.mp4").write_bytes(b"?")
    return videos


@pytest.fixture
def offline_ray(tmp_path, monkeypatch):
    """Keeps Ray on loopback. Without a bootstrap file in its home it asks the cloud who it is."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("LIPDATA_MODELS", str(find(DLIB_TREES).parent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_folder().parent))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")


@pytest.fixture(scope="module")
def expected(prepare, shared_videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inline")
    prepare(shared_videos, folder)
    return contents(folder)[0]


def assert_only_the_bad_files_are_lost(folder, expected):
    clips, rejected = contents(folder)
    assert (folder.parent / "killed").exists()
    assert clips == expected
    assert {r.source: r.reason for r in rejected} == {
        "ma/crash.mp4": "crashed",
        "ma/hang.mp4": "timed_out",
    }
    assert lipdata.verify(folder) == []


def test_local_workers_that_crash_or_hang(cli, sabotaged, expected, tmp_path):
    cli("prepare", sabotaged, tmp_path / "out", "--workers", 2, "--timeout", 8)
    assert_only_the_bad_files_are_lost(tmp_path / "out", expected)


def test_two_ray_nodes_with_workers_that_crash_or_hang(
    cli, sabotaged, expected, tmp_path, offline_ray
):
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        cli(
            "prepare",
            sabotaged,
            tmp_path / "out",
            "--ray-address",
            cluster.address,
            "--timeout",
            10,
        )
    finally:
        cluster.shutdown()
    assert_only_the_bad_files_are_lost(tmp_path / "out", expected)


def test_ray_without_an_address_starts_its_own(cli, shared_videos, expected, tmp_path, offline_ray):
    cli("prepare", shared_videos, tmp_path / "out", "--executor", "ray")
    assert contents(tmp_path / "out")[0] == expected


def test_array_tasks_at_once(shared_videos, expected, tmp_path):
    command = [
        sys.executable,
        "-m",
        "lipcli",
        "prepare",
        shared_videos,
        tmp_path / "out",
        "--workers",
        "0",
    ]
    array = {
        "SLURM_ARRAY_TASK_MIN": "1",
        "SLURM_ARRAY_TASK_MAX": "4",
        "SLURM_ARRAY_TASK_COUNT": "4",
    }
    tasks = [
        subprocess.Popen(command, env=os.environ | array | {"SLURM_ARRAY_TASK_ID": task})
        for task in "1234"
    ]
    assert [task.wait() for task in tasks] == [0] * 4
    assert contents(tmp_path / "out") == (expected, [])
    assert lipdata.verify(tmp_path / "out") == []


@pytest.mark.parametrize(
    ("slurm", "given", "task"),
    [
        ({}, (None, None), (0, 1)),
        ({}, (2, 4), (2, 4)),
        ({"ID": 6, "MIN": 2, "MAX": 8, "STEP": 2, "COUNT": 4}, (None, None), (2, 4)),
        ({"ID": 5, "MIN": 3, "MAX": 5, "COUNT": 2}, (None, 8), (5, 8)),
        ({"ID": 5, "MIN": 0, "MAX": 7, "COUNT": 8}, (None, 1), (0, 1)),
        ({"ID": 5, "MIN": 3, "MAX": 5, "COUNT": 2}, (None, None), None),
        ({}, (None, 4), None),
    ],
)
def test_array_position(slurm, given, task, monkeypatch):
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
    if task is None:
        with pytest.raises(lipdata.LipdataError, match="--num-tasks"):
            array_task(*given)
    else:
        assert array_task(*given) == task
