"""The one path from video to pixels. `prepare` and `predict` both take it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.clip import Camera, Crop
from lipdata.errors import ClipError, Reason
from lipdata.faces.model_files import BLAZEFACE, FACE_MESH
from lipdata.faces.track import Sighting, Track, thumbnail
from lipdata.faces.tracker import Tracker
from lipdata.roi import alignment, quality
from lipdata.roi.alignment import Placement
from lipdata.roi.flags import raised_flags
from lipdata.roi.shot import Shot, check_mouth_in_frame
from lipdata.roi.window import Timing, WindowFinder
from lipdata.settings import CropSettings
from lipdata.video import Patch, Video, open_video
from lipdata.video.picture import resize

_NO_FACE = (Reason.NO_FACE, Reason.FACE_LOST)
_FACE_TROUBLE = (*_NO_FACE, Reason.CUT)
_NEEDS_MESH = (
    "The face is turned, covered or absent, and only the face mesh can tell which. Run `lipdata "
    f"fetch` to get {FACE_MESH.name} and {BLAZEFACE.name}, and try again."
)
_STEPS_PER_PIXEL = 32
"""Landmarks on this grid compress, and are stored exactly, so `recrop` gives the same pixels."""
_NO_SHAPE = np.full(68, complex(np.nan, np.nan))


class Cropper:
    """Crops mouths from videos. It loads the models at first use, so make one and keep it.

    crop = Cropper(CropSettings(size=112))("take.mov")
    """

    def __init__(self, settings: CropSettings | None = None) -> None:
        self.settings = settings or CropSettings()

    @cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self.settings.landmarker)

    def __call__(
        self, path: str | Path, start: float | None = None, end: float | None = None
    ) -> Crop:
        """The word in a video, or between two times in it. Raises `ClipError` if there is none."""
        with open_video(Path(path)) as video:
            return self.crop(video, Timing(start, end))

    def crop(self, video: Video, timing: Timing, lrw_fallback: bool = False) -> Crop:
        if self._only_resizes(video):
            return self._crop_fixed(video, timing, alignment.place_on_whole_frame, {})
        try:
            shot = WindowFinder(video, self.settings.frames, self._tracker.tracks).find(timing)
        except ClipError as error:
            if error.reason in _NO_FACE and self._tracker.fallback_error():
                raise ClipError(Reason.NEEDS_MODEL, _NEEDS_MESH) from error
            if not (lrw_fallback and error.reason in _FACE_TROUBLE):
                raise
            return self._crop_fixed(video, timing, alignment.place_on_lrw_box, {"fixed_box": 1})
        shapes = alignment.fill_gaps(shot.speaker.shapes(shot.window.frames))
        shapes = np.round(shapes * _STEPS_PER_PIXEL) / _STEPS_PER_PIXEL
        check_mouth_in_frame(shapes, video.camera)
        placements = alignment.place_on_mouth(shapes)
        measures = quality.measure_face(shot, shapes)
        measures |= quality.measure_framing(placements, video.camera)
        return self._cut(video, shot, shapes, placements, measures)

    def recrop(self, video: Video, earlier: Crop) -> Crop:
        """The same window at this cropper's size and margin, from its stored landmarks."""
        frames = video.frames_of(earlier)
        shapes = earlier.landmarks[: earlier.length] @ np.array([1, 1j])
        if self._only_resizes(video):
            placements = [alignment.place_on_whole_frame(video.camera)] * len(frames)
        elif np.isnan(shapes).any():
            placements = [alignment.place_on_lrw_box(video.camera)] * len(frames)
        else:
            placements = alignment.place_on_mouth(shapes)
        patches = self._patches(video, frames, placements, {})
        mouths = [self._mouth(video, *pair) for pair in zip(patches, placements, strict=True)]
        return replace(earlier, frames=np.stack(mouths)[self._padding(len(frames))])

    def _crop_fixed(
        self,
        video: Video,
        timing: Timing,
        place: Callable[[Camera], Placement],
        measures: dict[str, float],
    ) -> Crop:
        placement = place(video.camera)
        tracks = partial(_fixed_track, placement)
        shot = WindowFinder(video, self.settings.frames, tracks, allows_cuts=True).find(timing)
        count = len(shot.window.frames)
        return self._cut(video, shot, np.tile(_NO_SHAPE, (count, 1)), [placement] * count, measures)

    def _cut(
        self,
        video: Video,
        shot: Shot,
        shapes: Floats,
        placements: list[Placement],
        measures: dict[str, float],
    ) -> Crop:
        window = shot.window
        length = len(window.frames)
        frames = np.empty((length, self.settings.side, self.settings.side), np.uint8)
        times = np.empty(length)
        watcher = quality.SourceWatcher(placements)
        for index, patch in enumerate(
            self._patches(video, window.frames, placements, shot.speaker.patches)
        ):
            frames[index] = self._mouth(video, patch, placements[index])
            times[index] = patch.time
            watcher.see(patch)
        measures |= quality.measure_window(shot, self.settings.frames) | watcher.measures(
            video, shot
        )
        measures |= quality.measure_crops(frames, shapes, self.settings) | {
            "truncated": video.truncated
        }
        measures = {name: round(float(value), 4) for name, value in sorted(measures.items())}
        filled = np.array([frame not in shot.speaker.sightings for frame in window.frames])
        padded = self._padding(length)
        first = window.frames.start
        return Crop(
            frames=frames[padded],
            landmarks=np.stack([shapes.real, shapes.imag], axis=-1).astype(np.float32)[padded],
            times=times[padded],
            filled=filled[padded],
            first_frame=first,
            length=length,
            word=(max(0, window.word.start - first), min(length, window.word.stop - first))
            if window.word
            else None,
            centred_by=window.centred_by,
            flags=raised_flags(measures),
            quality=measures,
            camera=video.camera,
            picture_start=video.picture_start,
        )

    def _padding(self, length: int) -> list[int]:
        """Positions that fill the window by repeating the last frame."""
        return [min(frame, length - 1) for frame in range(self.settings.frames or length)]

    def _only_resizes(self, video: Video) -> bool:
        return self.settings.precropped or video.shows_mouth_only

    def _mouth(self, video: Video, patch: Patch, placement: Placement) -> Pixels:
        if self._only_resizes(video):
            return resize(patch.pixels, self.settings.side, self.settings.side)
        return alignment.cut_mouth(patch, placement, self.settings)

    def _patches(
        self, video: Video, frames: range, placements: list[Placement], kept: dict[int, Patch]
    ) -> Iterator[Patch]:
        """The tracker's own patches where they will do, since they need no decoding."""
        for frame, placement in zip(frames, placements, strict=True):
            patch = kept.get(frame)
            if not (patch and alignment.holds_crop(patch, placement, self.settings, video.camera)):
                [picture] = video.pictures([frame])
                patch = picture.cut(placement.face_box().surroundings(picture))
            yield patch


def _fixed_track(placement: Placement, video: Video, frames: range, _everyone: bool) -> list[Track]:
    """Stand in for the tracker where the mouth's place is fixed."""
    box = placement.face_box()
    track = Track()
    for frame, picture in zip(frames, video.pictures(frames), strict=True):
        look = thumbnail(picture.cut(box.surroundings(picture)), box)
        track.sightings[frame] = Sighting(_NO_SHAPE, box, look)
    return [track]
