"""The command group, and the one place where errors become messages."""

import errno
import io
import logging
import os
import signal
import sys
import threading
import traceback
from itertools import chain
from types import FrameType
from typing import Any

import click

from lipdata.errors import LipdataError, OptionError, install_advice

from . import (
    auditing,
    curating,
    deploying,
    installing,
    models,
    preparing,
    recording,
    reporting,
    speakers,
    splitting,
)

_INTERRUPTED = 130
_FAREWELL = "\nInterrupted. The same command carries on from here."
_EXTRAS = {
    "torch": "train",
    "safetensors": "train",
    "skimage": "demo",
    "tensorboard": "tensorboard",
    "onnxruntime": "onnx",
    "onnx": "export",
    "onnxscript": "export",
}
SECTIONS = {
    "Recording": recording.COMMANDS,
    "Making a dataset": (*preparing.COMMANDS, reporting.report, reporting.review),
    "Looking after it": (
        *speakers.COMMANDS,
        *splitting.COMMANDS,
        *curating.COMMANDS,
        auditing.audit,
    ),
    "Training": (*models.COMMANDS, reporting.compare),
    "Models": deploying.COMMANDS,
    "Setting up": installing.COMMANDS,
}


def _interrupt(_number: int, frame: FrameType | None) -> None:
    """Exit at once during an import, where libraries swallow or garble a KeyboardInterrupt. That is
    safe, since every command survives a kill."""
    if any(
        "<frozen importlib" in caller.f_code.co_filename
        for caller, _ in traceback.walk_stack(frame)
    ):
        click.echo(_FAREWELL, err=True)
        os._exit(_INTERRUPTED)
    raise KeyboardInterrupt


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(120)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            before = signal.signal(signal.SIGINT, _interrupt)
            ctx.call_on_close(lambda: signal.signal(signal.SIGINT, before))
        try:
            return super().invoke(ctx)
        except OptionError as error:
            raise click.UsageError(str(error)) from error
        except LipdataError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in _EXTRAS:
                raise
            command = ctx.invoked_subcommand
            extra = command if command in ("demo", "export") else _EXTRAS[error.name]
            message = f"This needs {error.name}. {install_advice(extra)}"
            raise click.ClickException(message) from error
        except BrokenPipeError:
            raise  # click exits quietly on this.
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = "Free some space and run it again" if full else "Mend that and run it again"
            raise click.ClickException(f"{error}. {remedy}; finished work is kept.") from error
        except KeyboardInterrupt:
            click.echo(_FAREWELL, err=True)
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
            stream.reconfigure(errors="backslashreplace")  # A console may lack a label's script.
    for package in ("lipdata", "lipmodels"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)


for _command in chain(*SECTIONS.values()):
    main.add_command(_command)
