"""Finding copies of a clip: a stored fingerprint gives candidates, and their frames decide."""
