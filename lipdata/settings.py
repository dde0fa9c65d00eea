"""The settings that decide a clip's pixels. Datasets and runs both store them."""

from dataclasses import asdict, dataclass

from lipdata.errors import LipdataError
from lipdata.faces import registry

FPS = 25
SIZES = (88, 112)
LANDMARKERS = tuple(registry.LANDMARKERS)
EXTERNAL = "external"
"""Stands for the landmarker where another tool made the crops. No command offers it."""
FORMATS = ("webdataset", "hdf5")
LAYOUTS = ("word", "word/speaker", "speaker/word", "lrw", "lrw1000", "grid", "miracl", "textgrid")
MAX_MARGIN = 32
MAX_FRAMES = 3000
MAX_GAP = 5
"""The most frames in a row (0.2 s) whose landmarks may be interpolated."""


@dataclass(frozen=True)
class CropSettings:
    """How a video becomes a clip. `CropSettings(size=88, margin=4)` is the field's 96x96."""

    size: int = 88
    """Side of the crop in pixels. Both sizes show the same part of the face."""
    margin: int = 0
    """Pixels of context added on each side."""
    frames: int | None = 29
    """Frames in the window, at 25 fps. None keeps whole clips."""
    landmarker: str = registry.DEFAULT_LANDMARKER
    precropped: bool = False
    """The videos are mouth crops already, so they are only resized."""

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise LipdataError(f"The crop size must be 88 or 112, not {self.size!r}.")
        if self.margin not in range(MAX_MARGIN + 1):
            raise LipdataError(f"The margin must be 0 to {MAX_MARGIN} pixels, not {self.margin!r}.")
        if self.frames is not None and self.frames not in range(1, MAX_FRAMES + 1):
            raise LipdataError(f"A window has 1 to {MAX_FRAMES} frames, not {self.frames!r}.")
        if self.landmarker not in (*LANDMARKERS, EXTERNAL):
            names = ", ".join(LANDMARKERS)
            raise LipdataError(f"The landmarker must be one of {names}, not {self.landmarker!r}.")

    @property
    def side(self) -> int:
        """Side of the stored frames, margin included."""
        return self.size + 2 * self.margin

    def __str__(self) -> str:
        return ", ".join(
            [
                f"{self.size}x{self.size}" + (f" + {self.margin} px margin" if self.margin else ""),
                f"{self.frames} frames" if self.frames else "whole clips",
                self._origin(),
            ]
        )

    def _origin(self) -> str:
        if self.landmarker == EXTERNAL:
            return "cropped by another tool"
        return "precropped" if self.precropped else f"{self.landmarker} landmarks"

    def differences(self, asked: "CropSettings") -> str:
        """Where the two disagree, as `size is 88, not 112`; empty if nowhere."""
        ours, theirs = ({**asdict(crop), "frames": crop.frames or "all"} for crop in (self, asked))
        changed = [name for name in ours if ours[name] != theirs[name]]
        return "; ".join(f"{name} is {ours[name]}, not {theirs[name]}" for name in changed)
