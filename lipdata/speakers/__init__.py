"""The people of a dataset: how their names compare, the roster, and who has withdrawn."""
