"""Files at a URL, read through fsspec. Nothing is ever written there."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn
from urllib.parse import unquote

from lipdata.errors import LipdataError, install_advice

_PASSWORD = re.compile(r"(://[^/:@]*):[^/@]*@")
_CONNECTIONS = 64


class RemoteError(LipdataError):
    """A server cannot be reached, or refuses. That says nothing about the state of its files."""


def not_local(url: object) -> LipdataError:
    return LipdataError(
        f"{url} is a URL, and this needs a local path. Nothing is written at a URL; "
        "`lipdata convert URL FOLDER` makes a local copy of a dataset."
    )


@dataclass(frozen=True, order=True)
class Url:
    """The reading methods of `Path`. Any other use of it raises an error that says so.

    `upath.UPath` would not do: it keeps a connection that a fork breaks, and it takes a failing
    web server for a missing file, which would silently change the split.
    """

    root: str
    """The dataset's URL, as the user gave it."""
    inner: PurePosixPath = PurePosixPath()  # noqa: RUF009 (it is immutable)

    def __str__(self) -> str:
        first, *outer = _PASSWORD.sub(r"\1:***@", self.root).split("::")
        return "::".join([_joined(first, self.inner), *outer])

    def __truediv__(self, name: str) -> "Url":
        return Url(self.root, self.inner / name)

    def __fspath__(self) -> NoReturn:
        raise not_local(self)

    def __getattr__(self, name: str) -> Any:
        if name in ("name", "stem", "suffix"):
            return getattr(self.inner, name)
        if hasattr(Path, name) and not name.startswith("_"):
            raise not_local(self)
        raise AttributeError(name)

    @property
    def parent(self) -> "Url":
        return Url(self.root, self.inner.parent)

    def absolute(self) -> "Url":
        return self

    def is_file(self) -> bool:
        """It reads the file, since fsspec's own tests answer no to any failure."""
        with suppress(FileNotFoundError):
            self.read_bytes()
            return True
        return False

    exists = is_file

    def read_bytes(self, start: int | None = None, stop: int | None = None) -> bytes:
        """A web server may ignore the range, and send the whole file."""
        with self._connected() as (system, path):
            return system.cat_file(path, start=start, end=stop)

    def open(self, mode: str = "r") -> io.BytesIO:
        if mode != "rb":
            raise not_local(self)
        return io.BytesIO(self.read_bytes())

    def glob(self, pattern: str) -> list["Url"]:
        """The matching files, or none if the server does not list folders."""
        with suppress(FileNotFoundError, RemoteError), self._connected() as (system, path):
            names = {entry.rpartition("/")[2] for entry in system.ls(f"{path}/", detail=False)}
            names = set(map(unquote, names)) if "://" in path else names  # These are links.
            return [self / name for name in names if name and PurePosixPath(name).match(pattern)]
        return []

    rglob = glob
    """It searches one level only, since a server's listing does not tell files from folders."""

    def download(self, target: Path) -> None:
        with self._connected() as (system, path):
            system.get_file(path, str(target))

    @contextmanager
    def _connected(self) -> Iterator[tuple[Any, str]]:
        try:
            system, root = _file_system(self.root, os.getpid())
            system.invalidate_cache()  # An earlier listing would hide a later commit.
            yield system, _joined(root, self.inner).rstrip("/")
        except FileNotFoundError:
            raise
        except Exception as error:  # Each protocol's library has its own errors.
            cause = _PASSWORD.sub(r"\1:***@", str(error) or type(error).__name__).rstrip(".")
            raise RemoteError(f"{self} cannot be read: {cause}. {_remedy(error)}") from error


def _joined(root: str, inner: PurePosixPath) -> str:
    return "/".join([root.removesuffix("/"), *inner.parts]) if inner.parts else root


def _remedy(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"S3 and HTTP need more libraries. {install_advice('remote')}"
    if type(error).__name__ == "NoCredentialsError":
        return (
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or FSSPEC_S3_ANON=true for a public "
            "bucket; or AWS_EC2_METADATA_DISABLED=false to use this machine's role."
        )
    return "Check the address, the network and your credentials."


@cache
def _file_system(root: str, _process: int) -> tuple[Any, str]:
    """Each process gets its own file system, since connections do not survive a fork."""
    import fsspec

    options = {}
    if re.search(r"(^|::)s3a?://", root):
        # Without credentials, botocore would ask the cloud's metadata service for some.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    if root.startswith("s3://"):
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": _CONNECTIONS} | configured
    return fsspec.url_to_fs(root, **options)
