"""From a track to a mouth: when it speaks, where to cut, and what is doubtful about the result."""
