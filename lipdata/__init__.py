"""Word-level lip reading data: from recordings to shards of mouth crops.

    import lipdata

    lipdata.prepare_dataset("recordings", "dataset")
    for clip in lipdata.open("dataset"):
        print(clip.label, clip.frames.shape)

Names load at first use, so reading a dataset does not load the decoder or the face models.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path

    from lipdata.store.dataset import Dataset

_HOMES = {
    "clip": ("Clip", "Crop", "Rejection"),
    "curate.copying": ("convert", "merge"),
    "curate.corrections": ("relabel",),
    "curate.integrity": ("repair", "verify"),
    "curate.npz": ("export_npz", "import_npz"),
    "curate.removal": ("remove",),
    "curate.selection": ("Selection",),
    "errors": ("ClipError", "LipdataError"),
    "prepare.cropper": ("Cropper",),
    "prepare.options": ("Execution", "Storage"),
    "prepare.run": ("prepare_dataset",),
    "settings": ("CropSettings",),
    "sources": ("SourceOptions",),
    "store.dataset": ("Dataset",),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}


def open(dataset: "str | Path") -> "Dataset":
    """Open a dataset folder for reading."""
    from lipdata.store.dataset import Dataset

    return Dataset(dataset)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'lipdata' has no attribute {name!r}")
    return getattr(import_module(f"lipdata.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(["open", *_HOME_OF])
