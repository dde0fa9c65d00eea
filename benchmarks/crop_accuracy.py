"""Landmarks, steadiness and word windows on GRID and news. See docs/benchmarks.md.

python benchmarks/crop_accuracy.py DATA_FOLDER
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import av
import baselines
import cv2
import numpy as np
from measuring import row

import lipdata
from lipdata.sources import list_source


def shake(crops):
    """How far, in pixels, the nose's motion in the crop changes from frame to frame."""
    noses = crops[:, :30, 20:68].astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT, 10, 0)
    moves = [
        cv2.findTransformECC(before, after, None, cv2.MOTION_TRANSLATION, criteria)[1][:, 2]
        for before, after in pairwise(noses)
    ]
    return np.linalg.norm(np.diff(moves, axis=0), axis=1).mean()


def against_dlib(corpus, videos):
    cropper, reference = lipdata.Cropper(lipdata.CropSettings(frames=None)), baselines.Dlib()
    errors, shakes = [], []
    for video in videos:
        ours = cropper(video)
        crops, shapes = baselines.crop(video, reference)
        with av.open(video) as container:  # Its rate may differ from our 25 frames a second.
            chosen = np.rint(ours.times * float(container.streams.video[0].guessed_rate))
        crops, shapes = (part.take(chosen.astype(int), 0, mode="clip") for part in (crops, shapes))
        distances = np.linalg.norm(ours.landmarks - shapes, axis=2)[:, 17:].mean(axis=1)
        errors.append(
            100 * np.nanmean(distances / np.linalg.norm(shapes[:, 45] - shapes[:, 36], axis=1))
        )
        shakes.append((shake(ours.frames), shake(crops[:, 4:-4, 4:-4])))
    middle, high = np.percentile(errors, [50, 95])
    row(f"{corpus}: landmark error, median clip", f"{middle:.2f}%", "1.5%", middle <= 1.5)
    row(f"{corpus}: landmark error, 95th percentile", f"{high:.2f}%", "3%", high <= 3)
    mine, theirs = np.mean(shakes, axis=0)
    row(f"{corpus}: shake of the crop", f"{mine:.2f} px", f"A's {theirs:.2f} px", mine <= theirs)


def padded(video, path, before, after, with_sound):
    """A copy whose first and last frames are held, in silence."""
    with av.open(video) as source:
        frames = [frame.to_ndarray() for frame in source.decode(video=0)]
    with av.open(video) as source:
        mono = av.AudioResampler("fltp", "mono", 16_000)
        sound = np.hstack(
            [m.to_ndarray() for f in source.decode(audio=0) for m in mono.resample(f)]
        )
    with av.open(str(path), "w") as output:
        pictures = output.add_stream("libx264", 25, {"crf": "20", "preset": "veryfast"})
        pictures.width, pictures.height = frames[0].shape[1], frames[0].shape[0] * 2 // 3
        if with_sound:
            audio = output.add_stream("aac", 16_000, layout="mono")
            frame = av.AudioFrame.from_ndarray(
                np.pad(sound, ((0, 0), (before * 640, after * 640))), "fltp", "mono"
            )
            frame.sample_rate, frame.pts = 16_000, 0
            output.mux([*audio.encode(frame), *audio.encode()])
        for planes in [frames[0]] * before + frames + [frames[-1]] * after:
            output.mux(pictures.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        output.mux(pictures.encode())
    return path


def windows(speech, scratch):
    cropper, chance = lipdata.Cropper(), np.random.default_rng(1)
    for with_sound, allowed in ((True, 3), (False, 6)):
        hits = []
        for video, times in speech.items():
            before, after = chance.integers(0, 60, 2).tolist()
            crop = cropper(padded(video, scratch / "padded.mp4", before, after, with_sound))
            centre = before + 25 * (min(times) + max(times)) / 2
            hits.append(abs(crop.first_frame + crop.length / 2 - centre) <= allowed)
        what = f"windows within {allowed} frames, {'with' if with_sound else 'without'} sound"
        row(what, f"{sum(hits)} of {len(hits)}", "90%", np.mean(hits) >= 0.9)


if __name__ == "__main__":
    word_times = {}
    for word in list_source(Path(sys.argv[1], "grid")).recordings:
        word_times.setdefault(word.path, []).extend([word.start, word.end])
    against_dlib("GRID", word_times)
    against_dlib("news", sorted(Path(sys.argv[1]).glob("news/*/*"))[1::32])
    with tempfile.TemporaryDirectory() as temporary:
        windows(word_times, Path(temporary))
