"""Sittings with known takes, made from GRID sentences."""

import av
import numpy as np

RATE = 16_000
PER_FRAME = RATE // 25
FRAMES = 75
TUNED_ON = ("s1", "s2", "s3", "s10", "s20", "s26", "s33")
"""The speakers that thresholds were set on."""


def decoded(path):
    with av.open(str(path)) as source:
        frames = [frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)]
    with av.open(str(path)) as source:
        mono = av.AudioResampler("flt", "mono", RATE)
        parts = [part.to_ndarray()[0] for f in source.decode(audio=0) for part in mono.resample(f)]
    return frames, np.concatenate(parts)


def sentence(path):
    """Its 75 frames, its sound, and its words as (first frame, last frame) in fractions."""
    frames, sound = decoded(path)
    sound = np.pad(sound, (0, RATE))[: FRAMES * PER_FRAME]
    timing = path.parents[2] / "align" / path.parent.name / f"{path.stem}.align"
    lines = (line.split() for line in timing.read_text(encoding="ascii").splitlines())
    words = [(int(a) / 1000, int(b) / 1000) for a, b, word in lines if word not in ("sil", "sp")]
    return (frames + frames[-1:] * FRAMES)[:FRAMES], sound, words


def write(path, frames, sound=None):
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", 25, {"crf": "20", "preset": "veryfast"})
        video.height, video.width = frames[0].shape[:2]
        if sound is not None:
            audio = output.add_stream("aac", RATE, layout="mono")
            whole = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            whole.sample_rate, whole.pts = RATE, 0
            output.mux([*audio.encode(whole), *audio.encode()])
        for frame in frames:
            output.mux(video.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(video.encode())
    return path


def dubbed(video, path, tracks):
    """A copy with these sound tracks, each mono samples or (2, samples)."""
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        pictures = output.add_stream_from_template(source.streams.video[0])
        packets = []
        for track in map(np.atleast_2d, tracks):
            layout = ("mono", "stereo")[len(track) - 1]
            stream = output.add_stream("flac", RATE, layout=layout)
            frame = av.AudioFrame.from_ndarray(track.astype(np.float32), "fltp", layout)
            frame.sample_rate, frame.pts = RATE, 0
            packets += [*stream.encode(frame), *stream.encode()]
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = pictures
                packets.append(packet)
        output.mux(packets)
    return path


def placed(sound, frame, length):
    """`sound` from `frame` on, in silence of `length` samples."""
    start = round(frame * PER_FRAME)
    return np.pad(sound[max(0, -start) :], (max(0, start), length))[:length]


def joined(paths):
    """Sentences end to end: frames, sound, and the middle of each sentence in seconds."""
    frames, sounds, middles = [], [], []
    for pictures, sound, words in map(sentence, paths):
        middles.append((len(frames) + (words[0][0] + words[-1][1]) / 2) / 25)
        frames += pictures
        sounds.append(sound)
    return frames, np.concatenate(sounds), middles


def one_shot(path, other, takes=6, brisk=False):
    """Short words without a cut: the start of a sentence, played forwards and then backwards.

    The face breathes in before each. Between them come coughs and the voice of `other`;
    `brisk` leaves those out and says a word about every 1.6 s.
    """
    chance = np.random.default_rng(0)
    (pictures, voice, words), (_, helper, his_words) = sentence(path), sentence(other)
    aside = helper[int(his_words[0][0] * PER_FRAME) :][: 15 * PER_FRAME] * 0.4
    cough = chance.normal(0, 0.5, 8 * PER_FRAME) * np.linspace(1, 0, 8 * PER_FRAME) ** 2
    frames, sounds, middles = [], [], []
    for take in range(takes):
        pause = [pictures[number] for number in (1, 2, 1, 0) * chance.integers(7, 11)]
        noise, room = (cough, aside, aside[:0])[take % 3], np.zeros(len(pause) * PER_FRAME)
        room[4 * PER_FRAME :][: len(noise)] = noise
        turn = int(words[0][0]) + chance.integers(6, 13)
        first = max(0, int(words[0][0]) - 11) if brisk else 0
        pause, room = ([], room[:0]) if brisk else (pause, room)
        half, said = pictures[first:turn], voice[first * PER_FRAME : turn * PER_FRAME]
        middles.append((len(frames) + len(pause) + len(half)) / 25)
        frames += pause + half + half[::-1]
        sounds += [room, said, said[::-1]]
    sound = np.concatenate(sounds)
    return frames, sound + chance.normal(0, 0.003, len(sound)), middles
