"""What the commands that serve a page share."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from lipdata.pages.server import PageServer


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--no-browser", is_flag=True, help="Only print the address.")(command)
    return click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=0,
        help="The page's port, open only to this computer.  [default: a free one]",
    )(command)


def serve(server: "PageServer", no_browser: bool) -> None:
    """Print the address and serve. Ctrl+C is the ordinary way to stop, so it is no error."""
    with server, suppress(KeyboardInterrupt):
        click.echo(server.address)
        click.echo("Open this address in a browser. Ctrl+C stops the server.", err=True)
        if not no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.wait()
