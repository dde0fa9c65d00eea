"""Standing in for the `record` page, and for the camera and microphone in front of it."""

import io
import json
import urllib.error
import urllib.request
import wave
from functools import cache

import av
import numpy as np
from recordings import RATE, face, record, spoken

FRAMES, MIDDLE = 44, 24


def webm(frames, sound=None, fps=25):
    """As a browser streams it, with no length and no index."""
    stream = io.BytesIO()
    with av.open(stream, "w", "webm", container_options={"live": "1"}) as output:
        video = output.add_stream("libvpx", fps, {"deadline": "realtime", "cpu-used": "8"})
        video.height, video.width, video.bit_rate = *frames.shape[1:], 4_000_000
        if sound is not None:
            audio = output.add_stream("libopus", RATE, layout="mono")
            whole = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
            whole.sample_rate, whole.pts = RATE, 0
            output.mux([*audio.encode(whole), *audio.encode()])
        for frame in frames:
            output.mux(video.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        output.mux(video.encode())
    return stream.getvalue()


def pictures(take=0, word="mama", speaker=0):
    return face(word, frames=FRAMES, middle=MIDDLE, take=take, speaker=speaker, side=176)


@cache
def good(take=0, word="mama", speaker=0):
    return webm(pictures(take, word, speaker), spoken(FRAMES, word, MIDDLE))


@cache
def dark():
    return webm(pictures() // 4, spoken(FRAMES, "mama", MIDDLE))


@cache
def faceless():
    return webm(np.full((FRAMES, 64, 64), 120, np.uint8))


def fake_devices(folder, frames, sound):
    """Chromium's switches for a camera and a microphone that play these in a loop."""
    record(folder / "camera.y4m", frames, codec="rawvideo")
    with wave.open(str(folder / "microphone.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((sound * 32767).astype("<i2").tobytes())
    return (
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={folder / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
    )


class RefusedError(Exception):
    """Its text is the phrase that the page would show."""


class Page:
    """Makes the page's requests."""

    def __init__(self, address):
        self.address, self.state = address, None

    def call(self, path, body=None):
        is_json = isinstance(body, dict)
        request = urllib.request.Request(
            self.address + path,
            json.dumps(body).encode() if is_json else body,
            {"Content-Type": "application/json" if is_json else "video/webm"},
        )
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return json.load(direct.open(request))
        except urllib.error.HTTPError as error:
            raise RefusedError(json.load(error)["phrase"]) from None

    def begin(self, speaker, is_new=False, camera=True, consent=True):
        asked = {"speaker": speaker, "is_new": is_new, "camera": camera, "consent": consent}
        self.state = self.call("begin", asked)
        return self

    def change(self, action, video=None, **fields):
        """Returns the last attempt."""
        self.state = self.call(f"{self.state['turn']}/{action}", video or fields)
        return (self.state["attempts"] or [None])[-1]

    @property
    def word(self):
        return (self.state["prompt"] or {}).get("word")
