"""The choices that `prepare` takes, by subject."""

import os
from dataclasses import dataclass, replace

from lipdata.errors import LipdataError
from lipdata.settings import FORMATS
from lipdata.store.metadata import DatasetMetadata


@dataclass(frozen=True)
class Storage:
    """How shards are written. None keeps an existing dataset's way."""

    format: str | None = None
    """`webdataset` (a new dataset's default) or `hdf5`."""
    compress: bool | None = None
    audio: bool | None = None
    """Whether `prepare` stores the source's sound, or `convert` and `merge` keep what is stored."""

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise LipdataError(f"The format must be {' or '.join(FORMATS)}, not {self.format!r}.")

    def applied_to(self, metadata: DatasetMetadata) -> DatasetMetadata:
        compressed = metadata.compressed if self.compress is None else self.compress
        return replace(metadata, format=self.format or metadata.format, compressed=compressed)


@dataclass(frozen=True)
class Execution:
    """Where the work runs. None of it changes the clips."""

    workers: int | None = None
    """None uses every core allowed, as far as memory goes; 0 works in the calling process."""
    executor: str = "local"
    """Or `ray`."""
    ray_address: str | None = None
    task_index: int = 0
    num_tasks: int = 1
    """An array of jobs runs the same command with each index from 0 to `num_tasks` - 1."""
    timeout: float | None = None
    """Seconds after which one clip counts as hung. None allows for the file's size."""

    def __post_init__(self) -> None:
        if not 0 <= self.task_index < self.num_tasks:
            raise LipdataError(
                f"Task index {self.task_index} is not one of {self.num_tasks} tasks. "
                "Give --num-tasks, and a --task-index counted from 0."
            )


def array_task(task_index: int | None, num_tasks: int | None) -> tuple[int, int]:
    """Fill in whichever of the two is not given from a SLURM array's environment."""
    slurm = {
        name: int(os.environ.get(f"SLURM_ARRAY_TASK_{name}", default))
        for name, default in {"ID": -1, "MIN": 0, "MAX": -1, "STEP": 1, "COUNT": 1}.items()
    }
    if slurm["ID"] < 0 or task_index is not None or num_tasks == 1:
        if task_index is None and (num_tasks or 1) > 1:
            raise LipdataError("--num-tasks needs --task-index, unless a SLURM array provides it.")
        return task_index or 0, num_tasks or slurm["COUNT"]
    if num_tasks is not None:  # as when failed tasks are submitted again by number
        return slurm["ID"], num_tasks
    if slurm["MAX"] not in (-1, slurm["MIN"] + (slurm["COUNT"] - 1) * slurm["STEP"]):
        raise LipdataError("This SLURM array has gaps. Give --num-tasks, and number tasks from 0.")
    return (slurm["ID"] - slurm["MIN"]) // slurm["STEP"], slurm["COUNT"]
