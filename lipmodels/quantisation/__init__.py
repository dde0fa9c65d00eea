"""Turning an exported network into one that computes in 8-bit integers."""
