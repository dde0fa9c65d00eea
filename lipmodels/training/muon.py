"""Muon (Jordan et al., 2024), which learns in fewer steps by making each update orthogonal.

torch's own takes no convolutions, and computes in bfloat16, which many CPUs only emulate.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_MOMENTUM = 0.9
_RATE_OVER_ADAM = 12
"""An orthogonal update has much smaller entries than Adam's."""
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    """Groups that are not marked `orthogonal` follow AdamW."""

    def __init__(self, groups: list[dict[str, Any]], lr: float, precision: torch.dtype) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": 0, "orthogonal": False})
        self._precision = torch.bfloat16 if precision == torch.bfloat16 else torch.float32

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            (self._orthogonal_step if group["orthogonal"] else self._adam_step)(group)

    def _orthogonal_step(self, group: dict[str, Any]) -> None:
        rate = group["lr"] * _RATE_OVER_ADAM
        for weight, momentum in zip(group["params"], self._states(group, "momentum"), strict=True):
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            nesterov = weight.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self._precision)
            weight.mul_(1 - rate * group["weight_decay"])
            weight.sub_(orthogonalised(nesterov).reshape(weight.shape), alpha=rate)

    def _adam_step(self, group: dict[str, Any]) -> None:
        adamw(
            params=group["params"],
            grads=[weight.grad for weight in group["params"]],
            exp_avgs=self._states(group, "exp_avg"),
            exp_avg_sqs=self._states(group, "exp_avg_sq"),
            max_exp_avg_sqs=[],
            state_steps=self._states(group, "step"),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )

    def _states(self, group: dict[str, Any], name: str) -> list[Tensor]:
        for weight in group["params"]:
            if name not in (state := self.state[weight]):
                state[name] = weight.new_zeros(() if name == "step" else weight.shape)
            state[name] = state[name].to(weight.device)  # torch restores step counts to the CPU
        return [self.state[weight][name] for weight in group["params"]]


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
