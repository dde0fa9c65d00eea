"""Everything that training needs in order to carry on, in one atomic file."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec
from torch import Tensor, nn

from lipdata.errors import quoted
from lipmodels.results import Epoch, RunError, read_history, reading
from lipmodels.runs import Run, load_tensors, save_tensors
from lipmodels.training.learner import Learner

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class Position:
    """How far a run has come. Shuffles and random draws follow from the seed and `step`."""

    step: int = 0
    totals: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """The loss and the number of correct answers, summed over the current epoch so far."""
    history: list[Epoch] = field(default_factory=list)


def save_checkpoint(folder: Path, learner: Learner, position: Position) -> None:
    modules = {"model": learner.model, **_helpers(learner)}
    owners = {name: module.state_dict() for name, module in modules.items()}
    owners |= learner.optimiser.state_dict()["state"]
    tensors = {
        f"{owner}/{name}": tensor for owner, own in owners.items() for name, tensor in own.items()
    }
    save_tensors(folder / CHECKPOINT_FILE, tensors, asdict(position))


def restore_checkpoint(folder: Path, learner: Learner, run: Run) -> Position:
    """Load the folder's checkpoint into `learner`, if it has one."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return _position_without_checkpoint(folder, run.recipe.epochs)
    with reading(path):
        tensors, notes = load_tensors(path)
        owners: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            owner, _, name = key.partition("/")
            owners[owner][name] = tensor
        run.fill(learner.model, owners.pop("model"), path)
        for owner, module in _helpers(learner).items():
            module.load_state_dict(owners.pop(owner))
        states = {int(number): state for number, state in owners.items()}
        learner.optimiser.load_state_dict(learner.optimiser.state_dict() | {"state": states})
        return msgspec.convert(notes, Position)


def _helpers(learner: Learner) -> dict[str, nn.Module]:
    """The modules that only some recipes train beside the model."""
    average = learner.average.model if learner.average else None
    modules = {"average": average, "sound": learner.sound_head}
    return {name: module for name, module in modules.items() if module is not None}


def _position_without_checkpoint(folder: Path, epochs: int) -> Position:
    """Where to go on if there is no checkpoint. Someone may have deleted it to save space, and
    starting again would then overwrite the trained weights."""
    history = read_history(folder)
    if len(history) == epochs:
        return Position(history=history)
    if len(history) > 1:  # With one epoch, a kill may have come just before the first checkpoint.
        raise RunError(
            f"{folder} cannot resume without its {CHECKPOINT_FILE}. Restore that, or name a new "
            f"folder and add --init {quoted(folder)}."
        )
    return Position()
