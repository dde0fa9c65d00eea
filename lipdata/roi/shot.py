"""A window of frames with its faces: which of them speaks, and whether it is in view throughout."""

from dataclasses import dataclass, field

import numpy as np

from lipdata.arrays import Floats, Pixels, longest_run
from lipdata.clip import Camera
from lipdata.errors import ClipError, Reason
from lipdata.faces.changes import Footage, is_mixture
from lipdata.faces.geometry import MOUTH
from lipdata.faces.track import ABOVE_MOUTH, FACE, Track, correlation, unit_vectors
from lipdata.roi import speech
from lipdata.settings import FPS, MAX_GAP
from lipdata.video import Video

_GLITCH_FRAMES = 2
"""A face that looks different this briefly, and then returns, is a flash or a smear and no cut."""
_STALLED, _SMALL_STEP, _LARGE_STEP = 1e-4, 0.015, 0.04
"""One minus the correlation of neighbouring thumbnails."""
_END_STEPS = 2
"""So near a window's end, motion that starts or stops can pass for a small jump."""
_PLAIN_JUMP = 3
"""The `Footage.jump` that is a cut although the face looks the same."""
_DISSOLVE_REACH = 5
_OTHER_FACE = 0.88
_ROUGHLY_MIXED = 0.55
"""A face goes on speaking while it dissolves."""


@dataclass(frozen=True)
class Window:
    frames: range
    centred_by: str
    word: range | None = None
    other_utterances: int = 0
    unseen_nearby: int = 0
    """Frames beside the window without the face, in which lips could have spoken unseen."""
    measures: dict[str, float] = field(default_factory=dict)
    """What placing it showed about the sound and the clock, by the names in `roi.flags`."""


@dataclass(frozen=True)
class Shot:
    """A window, the faces in it, and the one that speaks."""

    window: Window
    tracks: list[Track]

    @property
    def speaker(self) -> Track:
        return self.tracks[0]


def with_speaker(window: Window, tracks: list[Track]) -> Shot:
    """Rank the faces by lip motion, and still ones by size and time in view."""

    def speaking(track: Track) -> float:
        motion: Floats = speech.lip_motion(track, window.frames)
        sides = [track.sightings[frame].box.side for frame in track.seen_in(window.frames)]
        return float((motion.sum() + 1e-3 * len(sides)) * np.mean(sides) ** 0.25)

    present = [track for track in tracks if track.seen_in(window.frames)]
    return Shot(window, sorted(present, key=speaking, reverse=True) if present[1:] else present)


def checked(shot: Shot) -> Shot:
    """Raises `ClipError` unless one face is in view throughout the window."""
    frames = shot.window.frames
    when = f"{frames.start / FPS:.2f} and {frames.stop / FPS:.2f} s"
    if not shot.tracks:
        raise ClipError(
            Reason.NO_FACE,
            f"No face was found between {when}. The whole face must be in view, upright and lit.",
        )
    seen = np.array([frame in shot.speaker.sightings for frame in frames])
    own = np.flatnonzero(seen) + frames.start
    for other in shot.tracks[1:]:
        theirs = other.seen_in(frames)
        apart = max(own[0] - theirs[-1], theirs[0] - own[-1]) - 1
        is_glitch = len(theirs) <= _GLITCH_FRAMES and own[0] < theirs[0] and theirs[-1] < own[-1]
        if not other.meets(shot.speaker) and apart <= MAX_GAP and not is_glitch:
            raise _cut_at(theirs[0] if theirs[0] > own[0] else own[0])
    if longest_run(~seen) > MAX_GAP or 2 * seen.sum() < len(frames):
        raise ClipError(
            Reason.FACE_LOST,
            f"The face is lost in {(~seen).sum()} of the {len(frames)} frames between {when}; "
            f"only {MAX_GAP} in a row can be filled. Record it again with the face in view.",
        )
    return shot


def check_no_hidden_cut(video: Video, shot: Shot) -> None:
    """Raises `ClipError` at the cuts that a tracker follows, since the face looks much the same."""
    seen = shot.speaker.seen_in(shot.window.frames)
    thumbnails = shot.speaker.thumbnails(shot.window.frames)
    _check_no_jump(video, shot, seen, thumbnails)
    _check_no_dissolve(video, shot, seen, thumbnails)


def _check_no_jump(video: Video, shot: Shot, seen: list[int], thumbnails: Pixels) -> None:
    """A jump cut is one sudden step of the face. A glitch steps back, and a stall stands first."""
    steps, inner_steps = (
        1 - np.vecdot(looks[1:], looks[:-1])
        for looks in map(unit_vectors, (thumbnails, thumbnails[ABOVE_MOUTH]))
    )
    least = np.full(len(steps), _LARGE_STEP)
    least[_END_STEPS:-_END_STEPS] = _SMALL_STEP
    # The whole thumbnail also shows a screen behind the head, and its inner part also blinks.
    for step in np.flatnonzero((steps > least) & (inner_steps > least / 4)).tolist():
        before, after = steps[:step][-MAX_GAP:], steps[step + 1 :][:MAX_GAP]
        is_alone = steps[step] > 2 * max([*before, *after], default=np.inf)
        if is_alone and not (before[-1:] < _STALLED).any():
            first, last = seen[step : step + 2]
            footage = Footage.of_window(video, shot.window.frames)
            if footage.jump(first, last, shot.speaker.sightings[first].box) > _PLAIN_JUMP:
                raise _cut_at(last)


def _check_no_dissolve(video: Video, shot: Shot, seen: list[int], thumbnails: Pixels) -> None:
    """Both the face and the picture around it must show one: a screen behind may dissolve."""
    looks, reach = unit_vectors(thumbnails), _DISSOLVE_REACH
    mixed = is_mixture(looks[: -2 * reach], looks[reach:-reach], looks[2 * reach :], _ROUGHLY_MIXED)
    for before in np.flatnonzero(mixed):
        frame, faces = seen[before + reach], thumbnails[[before, before + 2 * reach]][FACE]
        if correlation(*faces) < _OTHER_FACE:
            footage = Footage.of_window(video, shot.window.frames)
            if footage.dissolves(frame, shot.speaker.sightings[frame].box):
                raise _cut_at(frame)


def _cut_at(frame: int) -> ClipError:
    return ClipError(
        Reason.CUT,
        f"At {frame / FPS:.2f} s the picture cuts, or the face changes. "
        "Record the word in one shot, with the face clear and lit.",
    )


def check_mouth_in_frame(shapes: Floats, camera: Camera) -> None:
    """A landmarker also places a mouth beyond the edge, where a crop is only smeared pixels."""
    centres = shapes[:, MOUTH].mean(axis=1)
    x, y = centres.real, centres.imag
    outside = int(((x < 0) | (y < 0) | (x > camera.width - 1) | (y > camera.height - 1)).sum())
    if outside > min(MAX_GAP, len(shapes) / 2):
        raise ClipError(
            Reason.NO_MOUTH,
            f"The mouth is outside the picture in {outside} of {len(shapes)} frames. "
            "Record it again with the whole face in view.",
        )
