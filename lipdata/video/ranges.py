"""Arithmetic on ranges of frames."""


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def shifted(frames: range, by: int) -> range:
    return range(frames.start + by, frames.stop + by)


def widened(frames: range, by: int) -> range:
    return range(frames.start - by, frames.stop + by)


def middle(frames: range) -> float:
    return (frames.start + frames.stop) / 2


def centred(target: range, length: int, within: range) -> range:
    """`length` frames centred on `target`, moved and then cut to lie `within`."""
    start = (target.start + target.stop - length) // 2
    start = max(within.start, min(start, within.stop - length))
    return range(start, min(start + length, within.stop))
