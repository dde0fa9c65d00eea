"""The command group, and the one place where errors become messages."""

import errno
import io
import logging
import sys
from typing import Any

import click

from lipdata.errors import LipdataError

from . import curating, deploying, models, preparing, recording, reporting, splitting

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LipdataError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "safetensors", "skimage"):
                raise
            extra = "demo" if ctx.invoked_subcommand == "demo" else "train"
            message = (
                f"This needs {error.name}. Install the `{extra}` extra: pip install '.[{extra}]'"
            )
            raise click.ClickException(message) from error
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = "Free some space and run it again" if full else "Mend that and run it again"
            raise click.ClickException(f"{error}. {remedy}; finished work is kept.") from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. The same command carries on from here.", err=True)
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="lipdata")
def main() -> None:
    """Word-level lip reading: from recordings to shards of mouth crops to a trained model."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may lack some label's script
    for package in ("lipdata", "lipmodels"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)


for _module in (preparing, curating, splitting, reporting, recording, models, deploying):
    for _command in _module.COMMANDS:
        main.add_command(_command)
