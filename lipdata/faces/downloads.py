"""Finding the face models on disk, and fetching them the first time."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from lipdata.disk.cache import cache_folder, cached_path
from lipdata.disk.files import replacing, sha256
from lipdata.errors import BackendError
from lipdata.faces import mirrors
from lipdata.faces.model_files import FAN_WEIGHTS, ModelFile
from lipdata.faces.registry import LANDMARKERS

logger = logging.getLogger(__name__)

MODELS_VARIABLE = "LIPDATA_MODELS"
_DEBIAN_FOLDER = Path("/usr/share/dlib")
_FETCH_ERRORS = (OSError, EOFError, subprocess.TimeoutExpired, zipfile.BadZipFile)
_TIMEOUT_SECONDS = 15
"""How long a server may stay silent. Behind some firewalls it never answers."""
_Route = Callable[[ModelFile, Path], Path | None]
"""Fetches a model into a scratch folder. It gives None for a model that it does not carry."""


def converted(file: ModelFile) -> Path:
    """Where dlib's model is kept in the form that the kernel reads."""
    return cached_path(f"forest-2-{file.sha256:.12}.bin")


def on_disk(file: ModelFile) -> Path | None:
    return next(filter(os.path.isfile, _places(file)), None)


def _places(file: ModelFile) -> list[Path]:
    """Where a model may be. It is fetched into the first."""
    if named := os.environ.get(MODELS_VARIABLE):
        return [Path(named).expanduser() / file.name]
    if file != FAN_WEIGHTS:
        return [cached_path(file.name), _DEBIAN_FOLDER / file.name]
    # face-alignment may already have put FAN's weights in torch's cache.
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    torch_home = os.path.expanduser(os.environ.get("TORCH_HOME", f"{cache}/torch"))
    return [cached_path(file.name), Path(torch_home, "hub/checkpoints", file.name)]


def how_to_get(file: ModelFile) -> str:
    unpack = ", unpack it" if file.is_packed else ""
    return f"Download {file.url} on any machine{unpack} and save it as {_places(file)[0]}."


def find(file: ModelFile) -> Path:
    """The model's path. It is fetched first if it is not on disk."""
    fetch([file])
    return on_disk(file) or _places(file)[0]


def verified(file: ModelFile, path: Path | None = None) -> Path:
    """`path`, or else `find(file)`, if its checksum is right."""
    path = path or find(file)
    if not _is_intact(file, path):
        raise BackendError(
            f"{path} is not the {file.title}: its SHA-256 should be {file.sha256}. "
            f"{how_to_get(file)}"
        )
    return path


def fetch(
    files: Sequence[ModelFile],
    download: bool = True,
    mirrors_first: bool = False,
    update_lists: bool = False,
) -> None:
    """Get the models that are not on disk, from their own addresses or else from a mirror.

    `update_lists` allows `apt-get update`, which contacts every repository that the system lists.
    """
    missing = [file for file in files if not on_disk(file)]
    if not missing:
        return
    titles = " and the ".join(file.title for file in missing)
    remedy = " ".join(map(how_to_get, missing))
    if named := os.environ.get(MODELS_VARIABLE):
        raise BackendError(f"{MODELS_VARIABLE}={named} lacks the {titles}. {remedy}")
    if not download:
        raise BackendError(f"{cache_folder()} lacks the {titles}. {remedy}")
    if not update_lists and any(map(mirrors.is_on_apt, missing)):
        remedy += " Or run `lipdata fetch`, which asks apt's mirror with fresh package lists."
    logger.info("Fetching the %s into %s (once).", titles, cache_folder())
    routes: list[_Route] = [_from_address, partial(mirrors.from_mirror, update_lists=update_lists)]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for file in missing:
                _fetch_one(file, routes[::-1] if mirrors_first else routes, Path(scratch))
    except OSError as error:
        raise BackendError(f"The {titles} could not be fetched ({error}). {remedy}") from error


def fetch_on_request(landmarker: str, mirrors_first: bool) -> None:
    """What `lipdata fetch` does beyond `prepare`: it may update apt's lists, and prefer mirrors."""
    spec = LANDMARKERS[landmarker]
    fetch(spec.files, mirrors_first=mirrors_first, update_lists=True)
    if mirrors_first and spec.fallback:
        fetch_on_request(spec.fallback, mirrors_first)


def _fetch_one(file: ModelFile, routes: Sequence[_Route], scratch: Path) -> None:
    """Keep the first copy that arrives with the right checksum."""
    failures = []
    for route in routes:
        try:
            fetched = route(file, scratch)
        except _FETCH_ERRORS as error:
            failures.append(str(error))
            continue
        if fetched and _is_intact(file, fetched):
            with replacing(cache_folder() / file.name) as target:
                shutil.copyfile(fetched, target)
            return
        if fetched:
            failures.append("what arrived has the wrong SHA-256")
    raise OSError("; ".join(failures))


def _from_address(file: ModelFile, scratch: Path) -> Path:
    import pooch  # It is slow to import, and needed only once.
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
    unpack = pooch.Decompress("bzip2") if file.is_packed else None
    try:
        # The checksum is that of the unpacked file, so pooch cannot check it.
        return Path(pooch.retrieve(file.url, None, file.name, scratch, unpack, downloader))
    except (requests.ConnectionError, requests.Timeout) as error:  # Their own text fills a screen.
        raise OSError(f"{urlsplit(file.url).netloc} cannot be reached") from error


def _is_intact(file: ModelFile, path: Path) -> bool:
    return file.sha256 is None or sha256(path) == file.sha256
