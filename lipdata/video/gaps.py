"""What can be used of a take when the video has no pictures for some of it.

A file's picture may start after its sound, its clock may jump, and LRW-1000 ships only the images
near its words. No picture is ever held across such a gap.
"""

from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.base import Video
from lipdata.video.ranges import overlap

_BRIDGED = 2
"""This many absent frames in a row, inside a take, repeat their neighbours."""
_MAIN_PART = 0.75
"""The share of a take's pictures that must lie on one side of a longer gap."""


def pictured_take(video: Video, take: range, is_word: bool) -> tuple[range, int]:
    """The frames of `take` to use, and how many of its frames have no picture or are left out.

    Raises `ClipError` if the word is likely to be among those.
    """
    groups: list[list[range]] = []
    for part in video.pictured(take):
        if groups and part.start - groups[-1][-1].stop <= _BRIDGED:
            groups[-1].append(part)
        else:
            groups.append([part])
    counts = [sum(map(len, group)) for group in groups]
    most = max(counts, default=0)
    if not most or (is_word and 2 * sum(counts) < len(take)):
        raise ClipError(
            Reason.BAD_SPAN,
            f"It has pictures for {sum(counts)} of the {len(take)} frames {_between(take)}. "
            "Check the times, and that all of it was copied.",
        )
    if most < _MAIN_PART * sum(counts):
        gap = range(groups[0][-1].stop, groups[1][0].start)
        raise ClipError(
            Reason.BAD_SPAN,
            f"It has no pictures {_between(gap)}: its clock jumps, or images are absent. "
            "Give a start and an end on one side of that, or export it again.",
        )
    main = groups[counts.index(most)]
    wanted = take if is_word else overlap(take, range(video.first_frame, video.length))
    return range(main[0].start, main[-1].stop), len(wanted) - most


def surroundings(video: Video, take: range) -> range:
    """`take`, with the pictures before and after it as far as the next gap."""
    touched = [stretch for stretch in video.stretches if overlap(stretch, take)]
    return range(touched[0].start, touched[-1].stop)


def _between(frames: range) -> str:
    return f"between {frames.start / FPS:.2f} and {frames.stop / FPS:.2f} s"
