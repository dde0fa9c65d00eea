"""Which device computes, and in what precision."""

import torch

from lipdata.errors import LipdataError


def choose_device(name: str | None = None) -> torch.device:
    """The one named, or else a GPU where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise LipdataError(
            f"The device {name or 'cuda'!r} cannot be used: {cause}. Try --device cpu."
        ) from error
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on GPUs that have it. It needs no loss scaling."""
    native = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.autocast("cuda" if native else "cpu", torch.bfloat16, enabled=native)
