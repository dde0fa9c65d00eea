"""From a raw video to a word, through the same pixels as `prepare`."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lipdata.arrays import Pixels
from lipdata.clip import Crop
from lipdata.disk.filenames import content_files
from lipdata.disk.locations import is_remote, located
from lipdata.errors import ClipError, LipdataError, Reason, quoted
from lipdata.progress import progress_bar
from lipdata.roi.cropper import Cropper
from lipdata.roi.window import Timing
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.sources.lrw import word_duration
from lipdata.sources.tree import walk
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import is_dataset
from lipdata.video import Video, open_video
from lipmodels.boundaries import Span
from lipmodels.crops import require_fitting_crop, with_margin
from lipmodels.deployment import open_engine
from lipmodels.prediction.answers import Doubt, Guess, Prediction, Utterance
from lipmodels.prediction.clip_reading import ClipReader, doubted
from lipmodels.prediction.utterances import UtteranceFinder

logger = logging.getLogger(__name__)

Input = str | Path | Dataset
_Job = tuple[Prediction, Callable[[], Prediction]]
"""An answer that only names its input, and the call that reads that input."""


class Predictor:
    """Reads words with a run's folder, or with an exported file, which needs no torch.

    The crop settings, the labels and the calibration all come from that. Make one and keep it.
    """

    def __init__(
        self,
        run: str | Path,
        device: str | None = None,
        *,
        top_k: int = 3,
        model: str | None = None,
    ) -> None:
        """`model` names the code of a user's own network."""
        if top_k < 1:
            raise LipdataError(f"top_k must be 1 or more, not {top_k}.")
        self._run = run
        engine = open_engine(Path(run), device, model)
        self.card, self._reader = engine.card, ClipReader(engine, run, top_k)
        crop = self.card.crop
        self._warns_of_video = crop.landmarker == EXTERNAL
        if crop.landmarker == EXTERNAL:
            crop = replace(crop, landmarker=CropSettings().landmarker)
        self._cropper, self._without_margin = Cropper(crop), Cropper(replace(crop, margin=0))
        self._finder = UtteranceFinder(crop, self._reader.window)
        if crop.precropped:
            logger.warning("%s learnt from ready-made mouth crops, and reads only such.", run)
        if self.card.calibration is None:
            is_run = Path(run).is_dir()
            logger.warning(
                "%s is not calibrated, so no answer is confident. Run `lipdata calibrate %s "
                "DATASET`%s.",
                *(run, quoted(run) if is_run else "RUN", "" if is_run else " and export it again"),
            )

    def __call__(
        self, video: str | Path, start: float | None = None, end: float | None = None
    ) -> Prediction:
        """The words in a video, or the one word between two times in it, in seconds.

        Raises `ClipError` if no part of the video can be cropped.
        """
        duration = word_duration(Path(video)) if self.card.word_boundaries and end is None else None
        timing, main = Timing(start, end, duration), None
        with open_video(Path(video)) as opened:
            cropper, is_timed = self._cropper_for(opened), timing != Timing()
            try:
                main = cropper.crop(opened, timing)
            except ClipError:
                if is_timed or not (parts := self._utterances(opened, cropper, None)):
                    raise
            else:
                parts = [] if is_timed else self._utterances(opened, cropper, main)
        if not parts:
            assert main is not None
            return _prediction(str(video), self._reader.read_crop(main, duration))
        if main is None or (self.card.word_boundaries and main.word is None):
            read = max(parts, key=lambda part: part.probability or 0)
        else:
            read = self._reader.read_crop(main)
        return _prediction(str(video), doubted(read, [Doubt.SEVERAL_WORDS]), parts)

    def _utterances(self, video: Video, cropper: Cropper, main: Crop | None) -> list[Utterance]:
        """Empty unless there are several, and some can be read."""
        found = []
        for take in self._finder.find(video, main):
            start, end = (round(video.time_of(frame), 3) for frame in (take.start, take.stop))
            try:
                found.append(self._reader.read_crop(cropper.crop(video, Timing(start, end))))
            except ClipError as error:
                found.append(Utterance(start=start, end=end, error=error.detail))
        return found if any(utterance.label for utterance in found) else []

    def _cropper_for(self, video: Video) -> Cropper:
        if video.shows_mouth_only:  # Resizing a crop to add a margin would enlarge the mouth.
            is_bare = video.camera.width == self.card.crop.size and not self.card.crop.precropped
            return self._without_margin if is_bare else self._cropper
        if self._warns_of_video:
            self._warns_of_video = False
            logger.warning(
                "%s learnt from crops that another tool made, but videos go through lipdata's "
                "cropper, which follows the TCN trainer's geometry. If that tool's differs, crop "
                "with it and name the .npz files.",
                self._run,
            )
        return self._cropper

    def read(self, frames: Pixels, word: Span | None = None) -> Utterance:
        """The answer for one clip's uint8 crops (T, H, W), with or without the margin.

        A model with word boundaries also needs `word`: its first frame and the one after its last.
        """
        return self._reader.read(frames, word)

    def rank(self, frames: Pixels, word: Span | None = None) -> tuple[Guess, ...]:
        """The likeliest words alone, for the same arguments as `read`."""
        return self.read(frames, word).top

    def each(self, videos: Input | Iterable[Input]) -> list[Prediction]:
        """An answer for each video, each video in a folder, and each clip of a dataset.

        One that is unusable gets an `error`.
        """
        given = [videos] if isinstance(videos, Input) else videos
        jobs, predictions = [job for one in given for job in self._jobs(one)], []
        with progress_bar(len(jobs), "Predicting", "video", transient=True) as bar:
            for blank, read in jobs:
                try:
                    predictions.append(read())
                except Exception as error:
                    if isinstance(error, LipdataError) and not isinstance(error, ClipError):
                        raise  # The model or the installation is at fault, not this video.
                    predictions.append(replace(blank, error=ClipError.of(error).detail))
                bar.update()
        return predictions

    def _jobs(self, given: Input) -> list[_Job]:
        if isinstance(given, Dataset):
            data = given
        elif is_remote(place := located(given)) or is_dataset(place):
            data = Dataset(given)
        else:
            return [(Prediction(source=v), partial(self._video, v)) for v in _videos_in(given)]
        require_fitting_crop(data, self.card.crop, self._run, strict=False)
        names = zip(data.column("source"), data.column("id"), strict=True)
        return [
            (Prediction(source=source, id=clip), partial(self._clip, data, position))
            for position, (source, clip) in enumerate(names)
        ]

    def _video(self, path: str) -> Prediction:
        if not content_files(Path(path)):
            raise ClipError(Reason.EMPTY, "The folder holds no videos or numbered images.")
        return self(path)

    def _clip(self, data: Dataset, position: int) -> Prediction:
        try:
            clip = data[position]
        except LipdataError as error:
            raise ClipError(Reason.UNREADABLE, str(error)) from error
        fitted = replace(clip, frames=with_margin(clip.frames, self.card.crop))
        read = self._reader.read_crop(fitted, clip.word_duration)
        return replace(_prediction(clip.source, read), id=clip.id)


def _prediction(source: str, read: Utterance, parts: Sequence[Utterance] = ()) -> Prediction:
    return Prediction(source=source, utterances=tuple(parts) or (read,), **vars(read))


def _videos_in(given: str | Path) -> list[str]:
    """What is under a folder, in order. A file, or a folder of frames, is itself a video."""
    found = []
    if Path(given).is_dir():
        tree = walk(Path(given))
        found = [entry.path for entry in tree.takes or tree.arrays]
        found += [unreadable.path for unreadable in tree.closed]
    return sorted(found) or [str(given)]
