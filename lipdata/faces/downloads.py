"""Finding the face models on disk, and fetching them the first time."""

import bz2
import logging
import os
import shutil
import subprocess
import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path

from lipdata.disk.files import replacing, sha256
from lipdata.errors import BackendError

logger = logging.getLogger(__name__)

MODELS_VARIABLE = "LIPDATA_MODELS"
DLIB_FILE = "shape_predictor_68_face_landmarks.dat"
DLIB_SHA256 = "fbdc2cb80eb9aa7a758672cbfdda32ba6300efe9b6e6c7a299ff7e736b11b92f"
DLIB_BYTES = 99_693_937
DLIB_URL = f"https://dlib.net/files/{DLIB_FILE}.bz2"
FAN_FILE = "2DFAN4-11f355bf06.pth.tar"
FAN_URL = f"https://www.adrianbulat.com/downloads/python-fan/{FAN_FILE}"
RECOGNITION_FILE = "dlib_face_recognition_resnet_model_v1.dat"
RECOGNITION_SHA256 = "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30"
RECOGNITION_URL = f"https://dlib.net/files/{RECOGNITION_FILE}.bz2"
_CHECKED = {
    DLIB_FILE: ("dlib's 68-point landmark model", DLIB_SHA256, DLIB_URL),
    RECOGNITION_FILE: ("dlib's face-recognition model", RECOGNITION_SHA256, RECOGNITION_URL),
}
_DEBIAN_FOLDER = Path("/usr/share/dlib")
_FETCH_ERRORS = (OSError, EOFError, HTTPException, subprocess.SubprocessError)


def cache_folder() -> Path:
    return user_cache_path("lipdata", appauthor=False)


def dlib_model() -> Path:
    """dlib's 68-point model, fetched if no folder was named and it is in none of the usual ones."""
    return _find(DLIB_FILE, DLIB_URL)


def recognition_model() -> Path:
    """dlib's face-recognition model, found or fetched in the same way."""
    path = _find(RECOGNITION_FILE, RECOGNITION_URL, "face-recognition")
    check_dlib_model(path, RECOGNITION_FILE)
    return path


def fan_weights() -> Path:
    return _find(FAN_FILE, FAN_URL)


def on_disk(name: str) -> Path | None:
    return next((folder / name for folder in _folders(name) if (folder / name).is_file()), None)


def _folders(name: str) -> list[Path]:
    """Where a model may be. It is fetched into the first."""
    if named := os.environ.get(MODELS_VARIABLE):
        return [Path(named).expanduser()]
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    torch_home = Path(os.environ.get("TORCH_HOME", cache / "torch")).expanduser()
    # face-alignment may already have put FAN's weights in torch's cache.
    return [cache_folder(), torch_home / "hub/checkpoints" if name == FAN_FILE else _DEBIAN_FOLDER]


def converted_forest() -> Path:
    """Where dlib's model is kept in the form that the kernel reads."""
    return cache_folder() / f"forest-1-{DLIB_SHA256[:12]}.bin"


def fetch_models(landmarker: str = "dlib") -> Path:
    """Do once, before any worker starts, what each of them would otherwise do at the same time."""
    if landmarker == "fan":
        return fan_weights()
    model = dlib_model()
    if not converted_forest().exists():
        from lipdata.faces.landmarkers import load_landmarker  # numba is slow to import

        logger.info("Converting the landmark model and compiling its kernel (once).")
        load_landmarker(landmarker)
    return model


def check_dlib_model(path: Path, name: str = DLIB_FILE) -> None:
    title, digest, url = _CHECKED[name]
    if sha256(path) != digest:
        raise BackendError(
            f"{path} is not {title}: its SHA-256 should be {digest}. "
            f"Replace it with the unpacked {url}."
        )


def _find(name: str, url: str, kind: str = "landmark") -> Path:
    if found := on_disk(name):
        return found
    target = _folders(name)[0] / name
    unpack = ", unpack it" if url.endswith(".bz2") else ""
    remedy = f"Download {url} on any machine{unpack} and save it as {target}."
    if named := os.environ.get(MODELS_VARIABLE):
        raise BackendError(f"The {kind} model is not in {MODELS_VARIABLE}={named}. {remedy}")
    logger.info("Fetching %s into %s (once).", name, target.parent)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as scratch:
            if not (name == DLIB_FILE and _fetch_from_debian(scratch)):
                _download(url, scratch)
            if name in _CHECKED:
                check_dlib_model(scratch, name)
    except _FETCH_ERRORS as error:
        raise BackendError(
            f"The {kind} model is missing and could not be fetched ({error}). {remedy}"
        ) from error
    return target


def _download(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=30) as response, target.open("wb") as file:
        shutil.copyfileobj(bz2.BZ2File(response) if url.endswith(".bz2") else response, file)


def _fetch_from_debian(target: Path) -> bool:
    """Use the system's mirror, which works where dlib.net does not. Needs no root."""
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "partial").mkdir()
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}", f"-oDir::Cache={scratch}"]

        def run(*command: str | Path, check: bool = True) -> None:
            subprocess.run(command, cwd=scratch, check=check, capture_output=True, timeout=900)

        try:
            run(*apt, "update", check=False)  # some other repository may be down
            run(*apt, "download", "libdlib-data")
            run("dpkg", "-x", *Path(scratch).glob("*.deb"), "unpacked")
            shutil.copyfile(Path(scratch, "unpacked/usr/share/dlib", DLIB_FILE), target)
        except _FETCH_ERRORS:
            return False
    return True
