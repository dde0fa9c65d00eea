"""The user's own functions in a training step."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from lipmodels.setting_types import ModelError
from lipmodels.training.augmentation import Inputs

Transform = Callable[[Tensor], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Hooks:
    transform: Transform | None = None
    """Changes a batch of normalised clips (B, 1, T, H, W), after the recipe's augmentation."""
    loss: Loss | None = None
    """From logits and classes to the batch's mean loss, or to one loss for each clip."""

    def names(self) -> dict[str, str]:
        """The functions' names, which a run records so that it does not resume with other ones."""
        return {
            role: getattr(hook, "__name__", type(hook).__name__)
            for role, hook in vars(self).items()
            if hook is not None
        }

    def transformed(self, inputs: Inputs) -> Inputs:
        if self.transform is None:
            return inputs
        clips = self.transform(inputs.clips)
        if not isinstance(clips, Tensor) or clips.shape[:3] != inputs.clips.shape[:3]:
            raise ModelError(
                "The transform must return a tensor with the clips and frames that it was given, "
                f"{tuple(inputs.clips.shape)}."
            )
        return inputs._replace(clips=clips)


def clip_losses(loss: Loss, counted: int, logits: Tensor, classes: Tensor) -> Tensor:
    """Turn a user's loss into one for each clip. Clips after the first `counted` are repeats."""
    counted = max(counted, 1)
    found = loss(logits[:counted], classes[:counted])
    if not isinstance(found, Tensor) or found.shape not in ((), (counted,)):
        raise ModelError("The loss must return a tensor: the mean, or one number for each clip.")
    losses = logits.new_zeros(len(logits))
    losses[:counted] = found
    return losses
