"""`python -m lipcli`, for when the `lipdata` script is not on the path."""

from .main import main

main(prog_name="lipdata")
