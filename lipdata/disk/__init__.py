"""File names, checksums, and writing files so that a crash cannot damage them."""
