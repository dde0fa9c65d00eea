"""The page on which staff accept, correct or set aside clips."""
