"""Looking after a dataset: check and repair it, correct it, erase from it, copy it."""
