"""Every detector and landmarker. The commands, the workers and `doctor` all read these tables.

Classes are named as text, so that listing them imports no library.
"""

from typing import NamedTuple

from lipdata.faces import model_files
from lipdata.faces.model_files import ModelFile


class DetectorSpec(NamedTuple):
    implementation: str
    """`module:Class` of an `interfaces.Detector`."""
    files: tuple[ModelFile, ...] = ()


class LandmarkerSpec(NamedTuple):
    implementation: str
    """`module:Class` of an `interfaces.Landmarker`."""
    detector: DetectorSpec
    own_files: tuple[ModelFile, ...]
    fallback: str | None = None
    """The landmarker that takes over where this one loses the face."""
    knows_faces: bool = False
    """It has a confidence, and answers NaN where there is no face."""
    drift: float = 0.06
    """It is accurate while the face is within this many sides of the box that it was given."""
    reach: float = 1.1
    """It reads the picture up to this many box sides from the box's centre."""
    colour: bool = False
    """It is given RGB pictures."""
    extra: str | None = None
    """The extra of the package that installs its libraries."""
    worker_bytes: int = 400 * 2**20
    slowness: int = 1
    """A file's time limit is multiplied by this."""

    @property
    def files(self) -> tuple[ModelFile, ...]:
        return self.own_files + self.detector.files


_HOG = DetectorSpec("lipdata.faces.hog:HogDetector")
_BLAZEFACE = DetectorSpec("lipdata.faces.blazeface:BlazeFaceDetector", (model_files.BLAZEFACE,))

DEFAULT_LANDMARKER = "dlib"
LANDMARKERS = {
    "dlib": LandmarkerSpec(
        "lipdata.faces.forest:ForestLandmarker",
        _HOG,
        (model_files.DLIB_TREES,),
        fallback="mesh",
        drift=0.1,
        reach=0.85,
    ),
    "mesh": LandmarkerSpec(
        "lipdata.faces.mesh:MeshLandmarker",
        _BLAZEFACE,
        (model_files.FACE_MESH,),
        knows_faces=True,
        slowness=4,
    ),
    "fan": LandmarkerSpec(
        "lipdata.faces.fan:FanLandmarker",
        _HOG,
        (model_files.FAN_WEIGHTS,),
        fallback="mesh",
        colour=True,
        extra="fan",
        worker_bytes=2 * 2**30,
        slowness=20,
    ),
}


def demands(landmarker: str) -> LandmarkerSpec:
    """Whose memory and time to allow for. Another tool's crops need less than the default's."""
    return LANDMARKERS.get(landmarker, LANDMARKERS[DEFAULT_LANDMARKER])
