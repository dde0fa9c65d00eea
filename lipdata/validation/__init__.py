"""`validate`: the checks for leaks and flaws in a split, and what they find."""
