"""The processes that share one job under `torchrun` or `srun`. They exchange tensors only."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from lipdata.errors import LipdataError
from lipmodels.devices import choose_device


class Launch(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    host: str = ""
    port: int = 0
    """With `host`, where the ranks meet."""


def launch_of(environment: Mapping[str, str] = os.environ) -> Launch:
    """What the launcher says of this process."""
    get = environment.get
    if "RANK" in environment and "WORLD_SIZE" in environment:
        place = get("RANK"), get("WORLD_SIZE"), get("LOCAL_RANK")
    elif "SLURM_STEP_ID" in environment or "MASTER_ADDR" in environment:
        # A batch script also has SLURM_NTASKS, though it is one process until it calls srun.
        tasks = get("SLURM_STEP_NUM_TASKS") or get("SLURM_NTASKS")
        place = get("SLURM_PROCID"), tasks, get("SLURM_LOCALID")
    else:
        return Launch()
    rank, size, local_rank = (int(value or 0) for value in place)
    nodes = get("SLURM_STEP_NODELIST") or get("SLURM_JOB_NODELIST", "")
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).partition(",")[0]
    own_port = 15_000 + (int(get("SLURM_JOB_ID", 0)) * 16 + int(get("SLURM_STEP_ID", 0))) % 16_000
    host, port = get("MASTER_ADDR", first_node), int(get("MASTER_PORT", own_port))
    return Launch(rank, max(size, 1), local_rank, host, port)


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The first rank alone writes files and reports."""
        return self.rank == 0

    def __str__(self) -> str:
        return str(self.device) if self.size == 1 else f"{self.size} ranks, {self.device.type}"

    def sum(self, tensor: Tensor) -> Tensor:
        """Over all ranks, on the CPU. Every rank must call it."""
        total = tensor.to("cpu", copy=True)
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    @contextmanager
    def together(self) -> Iterator[None]:
        """No rank goes on until all have finished the block, and none if one has failed in it."""
        try:
            yield
        except (LipdataError, OSError):
            self.sum(torch.ones(1))
            raise
        if self.sum(torch.zeros(1)):
            raise LipdataError(f"Rank {self.rank} stops with another, whose message says why.")

    def share_buffers(self, model: nn.Module) -> None:
        """Give every rank the first one's batch norm statistics."""
        if self.size > 1:
            for buffer in model.buffers():
                distributed.broadcast(buffer, 0)

    def parallel(self, model: nn.Module, may_skip_weights: bool = False) -> nn.Module:
        if self.size == 1:
            return model
        parallel = DistributedDataParallel(model, find_unused_parameters=may_skip_weights)
        if self.device.type == "cpu":
            parallel.register_comm_hook(self.size, _mean_in_any_order)
        return parallel


def _mean_in_any_order(
    size: int,
    bucket: distributed.GradBucket,  # type: ignore[name-defined]  # DDP insists on it
) -> torch.futures.Future[Tensor]:
    """Summed in double precision. DDP reorders its buckets after its first step, which would
    round a resumed run's sums differently from an unbroken one's."""
    work = distributed.all_reduce(bucket.buffer().double(), async_op=True)
    return work.get_future().then(lambda total: (total.value()[0] / size).float())


@contextmanager
def joined(device: str | None) -> Iterator[Ranks]:
    """Meet the job's other ranks, if it has any and the caller has not met them already."""
    launch = launch_of()
    where = choose_device(device, launch.local_rank)
    if launch.size == 1 and not distributed.is_initialized():
        yield Ranks(where)
        return
    try:
        with ExitStack() as cleanup:
            if not distributed.is_initialized():
                _meet(launch, where)
                cleanup.callback(distributed.destroy_process_group)
            ranks = Ranks(where, distributed.get_rank(), distributed.get_world_size())
            for logger in map(logging.getLogger, () if ranks.leads else ("lipdata", "lipmodels")):
                cleanup.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.ERROR)
            yield ranks
    except RuntimeError as error:
        if not isinstance(error, distributed.DistError) and "gloo" not in str(error):
            raise
        cause = str(error).partition("\n")[0]
        raise LipdataError(
            f"Rank {launch.rank} lost touch with the others ({cause}). "
            "The same command resumes from the last checkpoint."
        ) from error


def _meet(launch: Launch, device: torch.device) -> None:
    if not launch.host:
        raise LipdataError("Set MASTER_ADDR to the host name of the first rank's node.")
    os.environ.setdefault("MASTER_ADDR", launch.host)
    os.environ.setdefault("MASTER_PORT", str(launch.port))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, rank=launch.rank, world_size=launch.size)
