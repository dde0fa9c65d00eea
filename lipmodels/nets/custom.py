"""Users' own networks. Code is imported only when the user names it, never when a run does."""

import pkgutil
from collections.abc import Callable

from torch import nn

from lipmodels.nets.registry import MODELS
from lipmodels.setting_types import ModelError

Builder = Callable[[int], nn.Module]
"""Makes a network for a number of classes."""

REGISTERED: dict[str, Builder] = {}


def register_model(name: str, build: Builder) -> None:
    """Make `name` a model of this process. `build(num_classes)` returns a module, which is called
    with normalised (B, 1, T, H, W) clips and their lengths or None, and returns logits."""
    if not name or name in MODELS or is_import_path(name):
        raise ModelError(f"{name!r} is empty, has a colon, or names one of our models. Rename it.")
    REGISTERED[name] = _checked(name, build)


def is_import_path(name: str) -> bool:
    return ":" in name


def is_custom(name: str) -> bool:
    return name in REGISTERED or is_import_path(name)


def builder_named(name: str) -> Builder:
    """The builder with a registered name, or at `package.module:build`. The latter imports code, so
    pass only a name that the user gave, never one from a file."""
    if name in REGISTERED:
        return REGISTERED[name]
    if not is_import_path(name):
        raise ModelError(f"{name!r} is not registered. Write it as package.module:build.")
    try:
        return _checked(name, pkgutil.resolve_name(name))
    except (ImportError, AttributeError, ValueError) as error:
        raise ModelError(
            f"{name} cannot be imported: {error}. Write package.module:build, for a module that "
            "is installed or in this folder."
        ) from error


def _checked(name: str, build: Builder) -> Builder:
    wanted = f"{name} must be a function that takes the number of classes and returns an nn.Module"
    if isinstance(build, nn.Module) or not callable(build):
        raise ModelError(f"{wanted}, not a {type(build).__name__}.")

    def checked_build(num_classes: int) -> nn.Module:
        if not isinstance(network := build(num_classes), nn.Module):
            raise ModelError(f"{wanted}, but it returned a {type(network).__name__}.")
        return network

    return checked_build
