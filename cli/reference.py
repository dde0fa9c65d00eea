"""The command reference: `python -m lipcli.reference docs/commands.md`."""

import sys
from pathlib import Path

import click

from .main import SECTIONS, main


def reference() -> str:
    top = click.Context(main, info_name="lipdata", terminal_width=100, **main.context_settings)
    blocks = ["# Commands", "`make docs` generates this page from each command's `--help`."]
    for title, commands in SECTIONS.items():
        blocks += [f"## {title}", *(block for c in commands for block in _described(c, top))]
    return "\n\n".join(blocks) + "\n"


def _described(command: click.Command, parent: click.Context) -> list[str]:
    context = click.Context(command, parent, command.name)
    blocks = [f"### {context.command_path}", f"```text\n{context.get_help()}\n```"]
    for member in command.commands.values() if isinstance(command, click.Group) else ():
        blocks += _described(member, context)
    return blocks


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8", newline="\n")
