"""The `lipdata` command. Each subcommand passes its options to one function and prints the result.

Libraries are imported inside the commands, so that `--help` is instant.
"""
