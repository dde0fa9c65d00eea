"""The dataset folder: immutable shards, an index, and the metadata, which is replaced last.

`dataset` reads it, `writer` changes it. `docs/format.md` describes every file.
"""
