"""A web server for a folder, on loopback."""

import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, Path(self.translate_path(self.path))
        server.requests.append(self.path)
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if server.is_failing(self.path):
            self.send_error(503)
        elif server.is_plain or not (span or path.is_dir()):
            super().do_GET()
        elif not path.is_file():
            self.send_error(403 if path.is_dir() else 404)
        else:
            content = path.read_bytes()[int(span[1]) : int(span[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, is_plain=False):
    """A plain server is Python's own, which lists folders and ignores ranges. The other is like
    nginx, which does neither."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.is_plain, server.requests, server.is_failing = is_plain, [], lambda _path: False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
