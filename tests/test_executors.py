"""Every executor gives the same dataset, and survives its workers."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from checks import contents

import lipdata
from lipdata import memory_limits
from lipdata.faces.downloads import cache_folder, find
from lipdata.faces.model_files import DLIB_TREES
from lipdata.prepare.executors import start_executor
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


NO_WAY_OUT = """
import os, sys

def guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1", os.uname()[1]):
        print("refused", host, file=open({log!r}, "a"), flush=True)
        raise OSError("The test allows only loopback.")

sys.addaudithook(guard)
print("started", *sys.orig_argv[1:3], file=open({log!r}, "a"), flush=True)
"""


def test_a_private_ray_cluster_contacts_nobody(shared_videos, expected, tmp_path):
    """Each Python process notes, and stops, any attempt to reach beyond loopback."""
    log = tmp_path / "log"
    (tmp_path / "sitecustomize.py").write_text(NO_WAY_OUT.format(log=str(log)))
    environment = {name: value for name, value in os.environ.items() if "PROXY" not in name.upper()}
    environment["PYTHONPATH"] = str(tmp_path)
    pretence = "import sys; sys.audit('socket.connect', None, ('example.invalid', 80))"
    subprocess.run([sys.executable, "-c", pretence], env=environment, capture_output=True)
    command = "-m", "lipcli", "prepare", shared_videos, tmp_path / "out", "--executor", "ray"
    subprocess.run([sys.executable, *command, "--workers", "1"], env=environment, check=True)
    assert contents(tmp_path / "out")[0] == expected
    assert re.findall("refused (.*)", log.read_text()) == ["example.invalid"]
    assert "default_worker.py" in log.read_text()
    assert "dashboard.py" not in log.read_text()


GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files", "workers"),
    [
        ("0::/job/task", {"job/memory.max": 2 * GIB, "job/task/memory.max": "max"}, 3),
        ("0::/", {"memory.max": "max", "memory.high": GIB}, 1),
        ("0::/", {"memory.max": "max"}, 16),
        ("5:cpu:/\n4:memory:/job/task", {"memory/job/memory.limit_in_bytes": 2 * GIB}, 3),
        ("4:memory:/docker/as-the-host-sees-it", {"memory/memory.limit_in_bytes": 2 * GIB}, 3),
    ],
)
def test_workers_fit_the_cgroups_memory(membership, files, workers, tmp_path, monkeypatch):
    """1.5 GiB are in use, of which 1 GiB is page cache. A worker needs 400 MiB."""
    for name, limit in files.items():
        (group := (tmp_path / name).parent).mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
        for usage in ("memory.current", "memory.usage_in_bytes"):
            (group / usage).write_text(f"{3 * GIB // 2}\n")
        (group / "memory.stat").write_text(f"inactive_file {GIB}\ntotal_inactive_file {GIB}\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory_limits, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory_limits, "CGROUPS", tmp_path)
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100 * GIB))
    assert start_executor("local", None, "dlib", None).slots == workers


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
