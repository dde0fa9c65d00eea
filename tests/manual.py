"""Running the manual's examples."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def run_examples(name, command):
    """Gives each `lipdata` line's arguments to `command`. Returns what the Python ones defined."""
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page(name), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                command(*shlex.split(line)[1:])
    return names
