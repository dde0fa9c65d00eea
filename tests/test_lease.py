"""A live writer keeps its lease wherever it runs, and a dead one loses it as soon as is safe."""

import os
import subprocess
import sys
import time

import pytest

from lipdata.errors import DatasetError
from lipdata.store import lease
from lipdata.store.lease import Lease

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it imitates Linux's /proc")

UNUSED_PID = 2**22 + 1
HOLD = """
import pathlib, sys
from lipdata.store.lease import Lease
with Lease(pathlib.Path(sys.argv[1]), "write"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def lease_from(tmp_path_factory, tmp_path, monkeypatch):
    """Makes a lease as a process would that sees the described /proc."""

    def make(boot="first", namespace=1, own_pid=None, hidepid=False, user=1000, host="node"):
        proc = tmp_path_factory.mktemp("proc")
        own = proc / str(own_pid or os.getpid())
        (own / "ns").mkdir(parents=True)
        (own / "ns/pid").symlink_to(f"pid:[{namespace}]")
        (proc / "self").symlink_to(own.name)
        (proc / "sys/kernel/random").mkdir(parents=True)
        if boot:
            (proc / "sys/kernel/random/boot_id").write_text(boot)
        if not hidepid:
            (proc / "1").mkdir(exist_ok=True)
        with monkeypatch.context() as patch:
            patch.setattr(lease, "_PROC", proc)
            patch.setattr("os.getuid", lambda: user)
            patch.setattr("socket.gethostname", lambda: host)
            return Lease(tmp_path, "write")

    return make


def left_by_an_unseen_process(held, folder):
    with held:
        [path] = folder.iterdir()
    fields = path.name.split("~")
    fields[3] = str(UNUSED_PID)
    (path := folder / "~".join(fields)).touch()
    return path


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        pytest.param({"namespace": 2}, {}, id="another container"),
        pytest.param({"boot": "second"}, {}, id="another boot, or a machine of the same name"),
        pytest.param({"host": "clone"}, {}, id="a renamed snapshot of this machine"),
        pytest.param({"own_pid": UNUSED_PID}, {"own_pid": UNUSED_PID}, id="the host's /proc"),
        pytest.param({"boot": None}, {"boot": None}, id="no boot id"),
        pytest.param({"hidepid": True, "user": 1001}, {"hidepid": True}, id="a hidden user"),
    ],
)
def test_a_holder_that_cannot_be_looked_up_keeps_the_lease_until_it_lapses(
    lease_from, tmp_path, theirs, ours
):
    path = left_by_an_unseen_process(lease_from(**theirs), tmp_path)
    refusal = f"on {theirs.get('host', 'node')} is writing"
    with pytest.raises(DatasetError, match=refusal), lease_from(**ours):
        pass
    os.utime(path, (time.time() - 100,) * 2)
    with lease_from(**ours):
        assert not path.exists()


@pytest.mark.parametrize(("theirs", "ours"), [({"user": 1001}, {}), ({"hidepid": True},) * 2])
def test_a_holder_that_is_known_to_be_dead_loses_it_at_once(lease_from, tmp_path, theirs, ours):
    path = left_by_an_unseen_process(lease_from(**theirs), tmp_path)
    with lease_from(**ours):
        assert not path.exists()


def test_a_real_process_holds_it_until_it_is_killed(tmp_path):
    command = [sys.executable, "-c", HOLD, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        [path] = tmp_path.iterdir()
        os.utime(path, (time.time() - 100,) * 2)  # A suspended process does not renew its lease.
        with pytest.raises(DatasetError, match=f"Process {holder.pid} "), Lease(tmp_path, "write"):
            pass
        holder.kill()
    with Lease(tmp_path, "write"):
        assert not path.exists()
