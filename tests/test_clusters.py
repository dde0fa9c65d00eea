"""Training and scoring on several ranks: real processes over gloo, on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lipcli.main import main
from manual import page
from small_runs import QUICK, SHORT, small_run

from lipmodels import distributed
from lipmodels.launchers import Launch, launch_of
from lipmodels.runs import load_tensors
from lipmodels.training.sampling import Sampler

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
WATCHED = Path(__file__).with_name("watched_rank.py")
SCRIPTS = re.findall(r"(#!/bin/bash.*?)```", page("training-cluster.md"), re.DOTALL)
LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def data(prepare, shared_videos, tmp_path_factory):
    """One shard, so fewer than ranks. 8 clips train and 4 validate."""
    folder = tmp_path_factory.mktemp("data")
    prepare(shared_videos, folder, SHORT)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def srun(tmp_path):
    """Starts ranks with srun's variables; only the last one gets the signal."""

    def run(ranks, *arguments, signal_at=""):
        shared = os.environ | LOOPBACK | {"MASTER_PORT": free_port(), "SLURM_STEP_ID": "0"}
        shared |= {"SLURM_STEP_NUM_TASKS": str(ranks), "CLIP_LOG": str(tmp_path / "clips.log")}
        processes = [
            subprocess.Popen(
                [sys.executable, WATCHED, *map(str, arguments)],
                env=shared
                | {"SLURM_PROCID": str(rank), "SIGNAL_AT": signal_at * (rank == ranks - 1)},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
            for rank in range(ranks)
        ]
        try:
            outputs, errors = zip(*(p.communicate(timeout=200) for p in processes), strict=True)
        finally:
            for process in processes:
                process.kill()
        assert "Traceback" not in "".join(errors)
        return [process.returncode for process in processes], "".join(outputs), "".join(errors)

    return run


@linux_only
def test_a_killed_rank_costs_nothing_but_time(srun, data, tmp_path):
    options = *QUICK, "--epochs", 2, "--batch-size", 3, "--checkpoint-seconds", 0
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert srun(3, "train", data, whole, *options)[0] == [0, 0, 0]
    statuses, _, errors = srun(3, "train", data, broken, *options, signal_at="SIGKILL:4")
    assert statuses == [1, 1, -9]
    assert "lost touch" in errors
    statuses, output, errors = srun(3, "train", data, broken, *options, "--json")
    assert (statuses, errors.count("Resuming at step 4 of 6")) == ([0, 0, 0], 1)
    assert len(json.loads(output)["history"]) == 2
    for name in ("checkpoint.safetensors", "model.safetensors", "metrics.jsonl"):
        assert (whole / name).read_bytes() == (broken / name).read_bytes()


@linux_only
def test_a_signal_saves_and_other_ranks_go_on_with_the_remaining_clips(srun, data, tmp_path):
    command = "train", data, tmp_path / "run", *QUICK, "--batch-size", 2
    assert srun(2, *command, signal_at="SIGUSR1:0")[0] == [75, 75]
    assert load_tensors(tmp_path / "run/checkpoint.safetensors")[1]["step"] == 1
    assert srun(1, *command, signal_at="SIGTERM:1")[0] == [75]
    assert srun(2, *command, "--accumulate", 2)[0] == [0, 0]
    steps = [json.loads(line) for line in (tmp_path / "clips.log").read_text().splitlines()]
    assert [number for number, _ in steps] == [0, 0, 1, 2, 2, 3, 3]
    assert sorted(clip for _, clips in steps for clip in clips) == list(range(8))


@linux_only
def test_scores_do_not_depend_on_the_ranks(cli, srun, data, tmp_path):
    small_run(data, tmp_path / "run", batch_size=7)  # two batches, so one of three ranks is idle
    command = "evaluate", tmp_path / "run", data, "--split", "all", "--drop-frames", "2", "--json"
    alone = cli(*command, "--device", "cpu")
    assert alone["clips"] == np.sum(alone["confusion"]) == 12
    assert json.loads(srun(3, *command)[1]) == alone
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    launched = subprocess.run(
        [sys.executable, *torchrun, f"--master-port={free_port()}", WATCHED, *map(str, command)],
        env=os.environ | LOOPBACK,
        capture_output=True,
        timeout=200,
    )
    assert json.loads(launched.stdout) == alone


@linux_only
def test_a_refusal_stops_every_rank(srun, data):
    statuses, _, errors = srun(2, "train", data, data, *QUICK)
    assert (statuses, errors.count("is not a run")) == ([1, 1], 1)


@linux_only
@pytest.mark.parametrize(("status", "requeued"), [(0, False), (1, False), (75, True)])
def test_the_manuals_scripts_requeue_only_when_interrupted(status, requeued):
    stand_ins = f'srun() {{ echo "$@"; return {status}; }}; scontrol() {{ echo "$@" >&2; }}\n'
    job = {"SLURM_JOB_ID": "7", "SLURM_ARRAY_JOB_ID": "5", "SLURM_ARRAY_TASK_ID": "2"}
    for script, name in zip(SCRIPTS[::2], ("7", "5_2"), strict=True):
        command = ["bash", "-c", stand_ins + script]
        ran = subprocess.run(command, env=os.environ | job, capture_output=True, encoding="utf-8")
        assert (ran.returncode, ran.stderr) == (status, f"requeue {name}\n" * requeued)
        _, subcommand, *arguments = ran.stdout.split()
        main.commands[subcommand].make_context(subcommand, arguments, **main.context_settings)


@linux_only
@pytest.mark.parametrize("is_signalled", [False, True])
def test_the_manuals_torchrun_script_requeues_only_when_signalled(is_signalled):
    """Like torchrun, the stand-in takes a while to stop, and exits 1 whatever happened."""
    stand_ins = f"""
    torchrun() {{
        trap 'sleep 0.1; echo saved; exit 1' TERM
        {"sleep 0.5; kill -USR1 $$; while sleep 0.05; do :; done" if is_signalled else "exit 1"}
    }}
    scontrol() {{ echo "$@"; }}
    SLURM_JOB_ID=7
    """
    ran = subprocess.run(["bash", "-c", stand_ins + SCRIPTS[1]], capture_output=True, timeout=60)
    assert (ran.returncode, ran.stdout) == (
        (75, b"saved\nrequeue 7\n") if is_signalled else (1, b"")
    )


@linux_only
def test_ranks_save_and_stop_when_torchrun_dies(data, tmp_path):
    log, run = tmp_path / "clips.log", tmp_path / "run"
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    command = f"--master-port={free_port()}", WATCHED, "train", data, run, *QUICK, "--epochs", 10**4
    launcher = psutil.Popen(
        [sys.executable, *torchrun, *map(str, command)],
        env=os.environ | LOOPBACK | {"CLIP_LOG": str(log)},
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )
    while not log.exists() and launcher.poll() is None:
        time.sleep(0.1)
    ranks = launcher.children()
    try:
        launcher.send_signal(signal.SIGUSR1)
        errors = launcher.communicate(timeout=100)[1]  # The ranks hold the pipe open too.
    finally:
        for rank in filter(psutil.Process.is_running, ranks):
            rank.kill()
    assert errors.count("Stopped by a signal") == 2
    steps = len(log.read_text().splitlines()) // 2
    assert load_tensors(run / "checkpoint.safetensors")[1]["step"] == steps


@linux_only
def test_ranks_that_never_come_are_reported(cli, data, tmp_path, monkeypatch):
    lonely = LOOPBACK | {"MASTER_PORT": free_port(), "RANK": "0", "WORLD_SIZE": "2"}
    for name, value in lonely.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(distributed, "_NOTICE_SECONDS", 0.1)
    monkeypatch.setattr(distributed, "_MEETING_SECONDS", 1)
    errors = cli("train", data, tmp_path / "run", *QUICK, status=1).stderr
    assert "is waiting for the others" in errors
    assert "did not meet the others" in errors


@given(
    clips=st.integers(1, 200),
    batch=st.integers(2, 40),
    ranks=st.integers(1, 9),
    accumulate=st.integers(1, 3),
)
def test_any_ranks_share_the_same_batches(clips, batch, ranks, accumulate):
    alone = [own.positions[: own.counted] for (own,) in Sampler(clips, batch, 7).epoch(1)]
    assert sorted(np.concatenate(alone)) == list(range(clips))
    shared = [Sampler(clips, batch, 7, rank, ranks, accumulate).epoch(1) for rank in range(ranks)]
    for expected, *shares in zip(alone, *shared, strict=True):
        passes = [own for share in shares for own in share]
        assert len(expected) <= batch
        assert len(passes) == ranks * accumulate
        assert sorted(clip for own in passes for clip in own.positions[: own.counted]) == sorted(
            expected
        )
        assert sum(own.weight * own.counted for own in passes) / ranks == pytest.approx(1)
    assert len({len(own.positions) for steps in shared for step in steps for own in step}) == 1


def test_each_epoch_and_seed_has_its_own_shuffle():
    orders = {tuple(Sampler(50, 50, s).epoch(e)[0][0].positions) for s in (0, 1) for e in (0, 1)}
    assert len(orders) == 4


def test_launchers_are_recognised():
    batch_script = {"SLURM_NTASKS": "8", "SLURM_PROCID": "0", "SLURM_JOB_ID": "12"}
    assert launch_of(batch_script).size == 1
    assert launch_of(batch_script | {"MASTER_ADDR": "a1"}).size == 1
    assert launch_of(batch_script | {"SLURM_STEP_ID": "4294967290"}).size == 1
    shell = batch_script | {"SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "4000"}
    assert launch_of(shell).size == 1
    assert launch_of(shell | {"SLURM_TASK_PID": str(os.getpid())}).size == 8
    step = batch_script | {"SLURM_STEP_ID": "0", "SLURM_PROCID": "5", "SLURM_LOCALID": "1"}
    for nodes, first in {
        "gpu[07-09,11],b1": "gpu07",
        "a1,b[1-2]": "a1",
        "r[1-2]n[3,5]": "r1n3",
    }.items():
        assert launch_of(step | {"SLURM_STEP_NODELIST": nodes})[:4] == (5, 8, 1, first)
    torchrun = {"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "1"}
    meeting = {"MASTER_ADDR": "a1", "MASTER_PORT": "29500"}
    assert launch_of(step | torchrun | meeting) == Launch(3, 4, 1, "a1", 29500)


@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS"])
def test_allocated_gpus_that_cannot_be_used_are_an_error(
    variable, cli, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv(variable, "0")
    assert "was given GPUs" in cli("train", data, tmp_path / "run", *QUICK, status=1).stderr
    assert not (tmp_path / "run").exists()
    cli("train", data, tmp_path / "run", *QUICK, "--device", "cpu")
