"""The processes that share one job under `torchrun` or `srun`. They exchange tensors only."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.distributed.rendezvous import rendezvous
from torch.nn.parallel import DistributedDataParallel

from lipdata.errors import LipdataError
from lipmodels.devices import choose_device
from lipmodels.launchers import Launch, launch_of, stopping_with_torchrun

logger = logging.getLogger(__name__)

_NOTICE_SECONDS, _MEETING_SECONDS = 10, 300


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the first rank, which alone writes files and reports."""
        return self.rank == 0

    def __str__(self) -> str:
        return str(self.device) if self.size == 1 else f"{self.size} ranks, {self.device.type}"

    def sum(self, tensor: Tensor) -> Tensor:
        """Sum `tensor` over all ranks, on the CPU. Every rank must call this."""
        total = tensor.to("cpu", copy=True)
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    @contextmanager
    def together(self) -> Iterator[None]:
        """Wait until every rank has finished the block. If it fails on one rank, it raises on
        all."""
        try:
            yield
        except (LipdataError, OSError):
            self.sum(torch.ones(1))
            raise
        if self.sum(torch.zeros(1)):
            raise LipdataError(
                f"Rank {self.rank} stops because another rank failed. See that rank's message."
            )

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
    """Average the gradients in double precision. DDP reorders its buckets after its first step, so
    in single precision a resumed run would round differently from an uninterrupted one."""
    work = distributed.all_reduce(bucket.buffer().double(), async_op=True)
    return work.get_future().then(lambda total: (total.value()[0] / size).float())


@contextmanager
def joined(device: str | None) -> Iterator[Ranks]:
    """Meet the job's other ranks, if it has any and the caller has not met them already."""
    launch = launch_of()
    where = choose_device(device, launch.local_rank)
    if launch.size == 1 and not distributed.is_initialized():
        with stopping_with_torchrun():
            yield Ranks(where)
        return
    try:
        with ExitStack() as cleanup:
            cleanup.enter_context(stopping_with_torchrun())
            if not distributed.is_initialized():
                _meet(launch, where)
                cleanup.callback(distributed.destroy_process_group)
            ranks = Ranks(where, distributed.get_rank(), distributed.get_world_size())
            for quiet in map(logging.getLogger, () if ranks.leads else ("lipdata", "lipmodels")):
                cleanup.callback(quiet.setLevel, quiet.level)
                quiet.setLevel(logging.ERROR)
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
    store = _meeting_point(launch)
    distributed.init_process_group(backend, store=store, rank=launch.rank, world_size=launch.size)


def _meeting_point(launch: Launch) -> Any:
    """Connect to the other ranks, and say so if they are late. By itself, torch would wait half an
    hour in silence for ranks that were never started."""
    who = f"Rank {launch.rank} of {launch.size}"
    where = f"{launch.host}:{launch.port}"
    remedy = (
        "Start every rank with srun or torchrun, or to work alone, set RANK=0 and WORLD_SIZE=1."
    )
    waiting = f"{who} is waiting for the others at {where}, for up to {_MEETING_SECONDS} s."
    notice = threading.Timer(_NOTICE_SECONDS, logger.warning, ["%s %s", waiting, remedy])
    notice.start()
    try:
        patience = timedelta(seconds=_MEETING_SECONDS)
        store, *_ = next(rendezvous("env://", *launch[:2], timeout=patience))
    except distributed.DistError as error:
        cause = str(error).partition("\n")[0]
        raise LipdataError(
            f"{who} did not meet the others at {where} ({cause}). {remedy}"
        ) from error
    finally:
        notice.cancel()
    store.set_timeout(distributed.constants.default_pg_timeout)
    return store
