"""Serving a page to the browser on this computer, and to nobody else.

    routes = flask.Blueprint("review", __name__)
    with PageServer(routes, port=0) as server:
        print(server.address)
        server.wait()

The address ends in a random token, and every route lies under it, so a page uses relative URLs.
No route takes a path: a route looks its file up in the dataset, and then calls `send_source`.
"""

import errno
import logging
import secrets
import threading
from pathlib import Path
from typing import Any, Self, cast

import flask
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from lipdata.errors import LipdataError

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; connect-src 'self'; "
    "img-src 'self' data: blob:; media-src 'self' data: blob:; style-src 'unsafe-inline'; "
    "script-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Faces must not stay in a browser's cache after their owner has withdrawn.
    "Cache-Control": "no-store",
}
_VIDEO_TYPES = {".webm": "video/webm", ".mkv": "video/webm", ".mp4": "video/mp4"}

log = logging.getLogger(__name__)


class PageError(LipdataError):
    """An answer that the page puts in the user's language: `phrase`, filled in with `values`."""

    def __init__(self, phrase: str, status: int = 409, **values: Any) -> None:
        super().__init__(phrase)
        self.phrase, self.status, self.values = phrase, status, values


class PageServer:
    """Listens from the moment it is made, and answers on several threads until it is closed."""

    def __init__(self, routes: flask.Blueprint, port: int = 0, max_upload: int = 2**20) -> None:
        """Port 0 is any free one. `max_upload` is in bytes."""
        self._token = secrets.token_urlsafe(24)
        app = flask.Flask(__name__, static_folder=None)
        app.register_blueprint(routes, url_prefix=f"/{self._token}")
        app.before_request(self._check_caller)
        app.after_request(_add_headers)
        app.register_error_handler(Exception, _explain)
        self._sockets: dict[int, Any] = {}
        # A queue of requests is no fault here, and waitress would warn of each.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            listening = create_server(
                app,
                map=self._sockets,
                host=_LOOPBACK,
                port=port,
                threads=6,
                max_request_body_size=max_upload,
                # Uploads and answers stay in memory, so no face lands in a temporary file.
                inbuf_overflow=max_upload + 1,
                outbuf_overflow=2**30,
            )
        except OSError as error:
            wasyncore.close_all(self._sockets)
            raise LipdataError(
                f"Port {port} cannot be used ({error.strerror}). Name another, or leave --port out."
            ) from error
        self._server = cast(Any, listening)  # Its type stubs lack most attributes.
        self.port = int(self._server.effective_port)
        self.address = f"http://{_LOOPBACK}:{self.port}/{self._token}/"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until interrupted."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, Ctrl+C cannot interrupt an endless wait.

    def close(self) -> None:
        """Requests that are being answered get a few seconds to finish."""
        if self._thread.is_alive():
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_caller(self) -> None:
        """Another site can make the browser call this port, even under a host name of its own."""
        request = flask.request
        # A tunnel such as `ssh -L` may change the port, so only the name is checked.
        own_host = request.host.partition(":")[0] in (_LOOPBACK, "localhost")
        own_origin = request.origin in (None, f"http://{request.host}")
        token = request.path.split("/")[1].encode()
        if not (own_host and own_origin and secrets.compare_digest(token, self._token.encode())):
            flask.abort(403, "Open the whole address that the command printed.")


def send_source(path: Path) -> flask.Response:
    """A video file, with the range requests that a player needs to seek."""
    # A user's file is never given a type that a browser would run, whatever its name.
    kind = _VIDEO_TYPES.get(path.suffix.lower(), "application/octet-stream")
    return flask.send_file(path.absolute(), kind, download_name="video", etag=False)


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


def _explain(error: Exception) -> tuple[dict[str, Any], int]:
    """Every failure is JSON that names a phrase, as `api.js` expects."""
    if isinstance(error, PageError):
        return {"phrase": error.phrase, "values": error.values}, error.status
    if isinstance(error, HTTPException):
        phrase = "error.old_address" if error.code == 403 else "error.failed"
        return {"phrase": phrase, "values": {"detail": error.description}}, error.code or 500
    if is_full_disk(error):
        return {"phrase": "error.full_disk", "values": {}}, 507
    expected = isinstance(error, LipdataError | OSError)
    if not expected:
        log.error("A request met a fault in lipdata. Please report it.", exc_info=error)
    return {"phrase": "error.failed", "values": {"detail": str(error)}}, 409 if expected else 500


def is_full_disk(error: BaseException | None) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return True
    return error is not None and is_full_disk(error.__cause__)
