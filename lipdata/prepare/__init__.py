"""Recordings to shards: `run` lists and commits, `plan` cuts the work into chunks, an executor
runs `worker.run_chunk` on each, and that calls the `cropper` for every clip."""
