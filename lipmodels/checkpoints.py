"""Everything that training needs in order to carry on, in one atomic file."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from lipmodels.runs import CHECKPOINT_FILE, load_tensors, reading, save_tensors


@dataclass(frozen=True)
class Epoch:
    epoch: int
    train_loss: float
    validation_loss: float
    validation_accuracy: float


@dataclass
class Position:
    """How far a run has come. Shuffles and random draws follow from the seed and `step`."""

    step: int = 0
    epoch_loss: float = 0.0
    """Summed over the steps of the current epoch."""
    history: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        return max(
            self.history, key=lambda epoch: (epoch.validation_accuracy, -epoch.validation_loss)
        )


def save_checkpoint(
    folder: Path, model: nn.Module, optimiser: torch.optim.Optimizer, position: Position
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in state.items()}
    save_tensors(folder / CHECKPOINT_FILE, tensors, asdict(position))


def restore_checkpoint(
    folder: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> Position:
    """Load the folder's checkpoint into `model` and `optimiser`, if it has one."""
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return Position()
    with reading(path):
        tensors, notes = load_tensors(path)
        owners: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            owner, _, name = key.partition("/")
            owners[owner][name] = tensor
        model.load_state_dict(owners.pop("model"))
        states = {int(number): state for number, state in owners.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
        return Position(
            notes["step"], notes["epoch_loss"], [Epoch(**epoch) for epoch in notes["history"]]
        )
