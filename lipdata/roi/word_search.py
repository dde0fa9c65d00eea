"""Where the word is in a take that is longer than the window.

Sound times a word more exactly than lips do, and needs only the window to be tracked. But it may
be late, or another person's, so it places the window only where the lips agree with it.
"""

from dataclasses import replace
from typing import NamedTuple, TypeGuard

from lipdata.errors import ClipError
from lipdata.faces.track import Track
from lipdata.roi import speech
from lipdata.roi.audio_features import Heard, listen
from lipdata.roi.face_finder import FaceFinder
from lipdata.roi.shot import Shot, Window, checked, with_speaker
from lipdata.roi.speech import Utterance
from lipdata.roi.synchrony import AGREES, IN_STEP, Sync
from lipdata.roi.voice_check import VoiceCheck
from lipdata.roi.voice_match import find_voice
from lipdata.settings import FPS
from lipdata.video import Video
from lipdata.video.ranges import centred, overlap, shifted, widened

_WATCHED_AT_ONCE = 30 * FPS
_NEAR_SOUND = 4 * FPS
"""In a long take the lips are first sought this near to the strongest sound."""
_RIVAL = 0.5
"""Another utterance with this part of the chosen one's strength may be the word instead."""
_RUNNING_SPEECH = 55
"""Frames. No word lasts this long."""
_NEARBY = 12
_CANDIDATES = 4


class _Movement(NamedTuple):
    lips: Utterance
    face: Track


class _Match(NamedTuple):
    word: range
    sync: Sync
    movement: _Movement


class WordSearch:
    def __init__(self, video: Video, length: int, faces: FaceFinder) -> None:
        self._video = video
        self._length = length
        self._faces = faces

    def find(self, take: range) -> Shot:
        audible = self._audible_sources(take)
        if not audible:
            middle_of_take = Window(centred(take, self._length, take), "middle")
            return self._on_lips(take, take, False) or self._faces.shot(middle_of_take)
        heard, sounds = audible[0]
        voice = speech.strongest(sounds)
        window = self._window(voice, sounds, take, "sound")
        has_rivals = len(audible) > 1 or len(self._video.sound_tracks) > 1
        unseen = None
        if speech.is_voiced(heard, shifted(voice, -take.start)):
            check = None
            if _fills(voice, take):
                self._faces.track_whole(take)
            else:
                check = VoiceCheck(self._video, take, heard, sounds, window.frames, has_rivals)
            try:
                if shot := self._confirmed(window, check):
                    return shot
            except ClipError as error:
                unseen = error.with_traceback(None)  # frees the patches
        shot = self._on_lips_near(window, take)
        if unseen and not (_is_matched(shot) and _is_another_word(shot.window, voice)):
            raise unseen  # the face was hidden, or the picture cut, while the word was said
        return shot or measured(self._faces.shot(window), unmatched_sound=1)

    def _audible_sources(self, take: range) -> list[tuple[Heard, list[Utterance]]]:
        """Those of the first sound track that has any utterance."""
        for track in self._video.sound_tracks:
            sources = listen(self._video, take, track)
            if found := [(s, said) for s in sources if (said := speech.heard(s.level, take.start))]:
                return found
        return []

    def _confirmed(self, window: Window, check: VoiceCheck | None) -> Shot | None:
        shot = checked(self._faces.shot(window))
        sync = check.confirm(shot.speaker) if check else None
        return None if sync is None else measured(shot, **_sound_measures(sync))

    def _on_lips_near(self, sound: Window, take: range) -> Shot | None:
        near = overlap(widened(sound.frames, _NEAR_SOUND), take)
        if 2 * len(near) < len(take) and _is_matched(shot := self._on_lips(near, take, True)):
            return _among(shot, sound.other_utterances)
        return self._on_lips(take, take, True)

    def _on_lips(self, frames: range, take: range, is_audible: bool) -> Shot | None:
        """Watch a long stretch in parts, so that memory does not grow with it."""
        if len(frames) > _WATCHED_AT_ONCE:
            return self._on_lips_in_parts(frames, take, is_audible)
        tracks = self._faces.tracks(frames)
        movements = _movements(tracks, frames)
        if not movements:
            return None
        utterances = [movement.lips for movement in movements]
        match = self._match(movements)
        if match:
            by = "sound" if match.sync.in_step and match.sync.score >= AGREES else "lips"
            window = self._window(match.word, utterances, take, by, match.movement.lips.strength)
            window = replace(window, measures=_sound_measures(match.sync))
        else:
            window = self._window(utterances[0].frames, utterances, take, "lips")
            window = replace(window, measures={"unmatched_sound": 1} if is_audible else {})
        if overlap(window.frames, frames) != window.frames:
            return self._faces.shot(window)
        shot = with_speaker(window, tracks)
        if match and match.movement.face in shot.tracks:
            shot.tracks.sort(key=lambda track: track is not match.movement.face)
        if window.centred_by == "sound" or not shot.tracks:
            return shot
        nearby = centred(window.frames, len(window.frames) + 2 * _NEARBY, frames)
        unseen = len(nearby) - len(shot.speaker.seen_in(nearby))
        return replace(shot, window=replace(window, unseen_nearby=unseen))

    def _on_lips_in_parts(self, frames: range, take: range, is_audible: bool) -> Shot | None:
        utterances, matched = [], []
        for start in range(0, len(frames), _WATCHED_AT_ONCE):
            part = frames[start:][:_WATCHED_AT_ONCE]
            movements = _movements(self._faces.tracks(part), part)
            utterances += [movement.lips for movement in movements]
            if match := self._match(movements):
                matched.append(match.movement.lips)
        if not utterances:
            return None
        best = max(matched or utterances, key=lambda lips: lips.strength)
        window = self._window(best.frames, utterances, take, "lips", best.strength)
        closer = self._on_lips(
            centred(window.frames, _WATCHED_AT_ONCE // 3, take), take, is_audible
        )
        return closer and _among(closer, window.other_utterances)

    def _match(self, movements: list[_Movement]) -> _Match | None:
        """Of the strongest movements of the lips, the one that goes best with any sound track."""
        if not self._video.sound_tracks:
            return None
        matches = [
            _Match(*voice, movement)
            for movement in movements[:_CANDIDATES]
            if (voice := find_voice(self._video, movement.face, movement.lips.frames))
        ]
        return max(
            matches,
            key=lambda match: match.sync.merit * match.movement.lips.strength**0.25,
            default=None,
        )

    def _window(
        self,
        word: range,
        utterances: list[Utterance],
        take: range,
        centred_by: str,
        strength: float | None = None,
    ) -> Window:
        """`strength` is the word's own, if it is not the strongest of the `utterances`."""
        frames = centred(word, self._length, take)
        least = _RIVAL * (strength or max(other.strength for other in utterances))
        rivals = sum(
            other.strength >= least and not overlap(other.frames, frames) for other in utterances
        )
        return Window(frames, centred_by, overlap(word, take), rivals)


def measured(shot: Shot, **measures: float) -> Shot:
    return replace(shot, window=replace(shot.window, measures=shot.window.measures | measures))


def _sound_measures(sync: Sync) -> dict[str, float]:
    """A weak fit gives no offset worth storing."""
    offset = {"sound_offset": sync.offset / FPS} if sync.score >= AGREES else {}
    return {"unmatched_sound": 0, **offset}


def _fills(voice: range, take: range) -> bool:
    """Whether a short take is mostly running speech.

    The quick check would decode nearly all of it, and mostly fail for want of lips at rest.
    """
    return len(take) <= _NEAR_SOUND and len(voice) >= _RUNNING_SPEECH


def _is_matched(shot: Shot | None) -> TypeGuard[Shot]:
    return shot is not None and shot.window.measures.get("unmatched_sound") == 0


def _is_another_word(window: Window, voice: range) -> bool:
    is_moved = abs(window.measures.get("sound_offset", 0)) > IN_STEP / FPS
    return is_moved or not overlap(window.word or window.frames, voice)


def _among(shot: Shot, other_utterances: int) -> Shot:
    return replace(shot, window=replace(shot.window, other_utterances=other_utterances))


def _movements(tracks: list[Track], frames: range) -> list[_Movement]:
    """What each face's lips did, the strongest first."""
    found = [
        _Movement(lips, track)
        for track in tracks
        for lips in speech.seen(speech.lip_motion(track, frames), frames.start)
    ]
    return sorted(found, key=lambda movement: movement.lips.strength, reverse=True)
