"""Recordings to shards.

`source` lists the recordings, `comparison` says how they differ from the dataset, and `run` applies
that. `plan` cuts the remaining work into chunks, on each of which an executor runs the `worker`.
"""
