"""Recording sittings: what is left to record, the prompts for it, and cutting it into takes."""
