"""What is stored, flagged and rejected on people who move. See docs/benchmarks.md.

python benchmarks/tracking.py DATA_FOLDER
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from measuring import row

import lipdata
from lipdata.faces.geometry import MOUTH, boxes_around, eye_distance
from lipdata.settings import FPS
from lipdata.synthetic import write_video
from lipdata.video import open_video

HELD_OUT = np.s_[1::2]
"""The other half of the news and AVLetters clips set the thresholds."""
HAND_OUTLINE = [400, 610, 425, 500, 472, 418, 492, 420, 528, 445, 560, 480, 550, 515, 532, 590]
HAND_OUTLINE += [525, 640, 470, 695, 430, 665]
HAND_CENTRE, FACE_BESIDE_HAND = 475 + 570j, 240


def outcome(cropper, *take):
    try:
        return cropper(*take).flags, None
    except lipdata.ClipError as error:
        return (), error.reason


def grey(path):
    with open_video(path) as video:
        return np.stack([p.cut(p.region()).pixels for p in video.pictures(range(video.length))])


def seconds_of(path):
    with open_video(path) as video:
        return [(path, start, start + 1) for start in range(video.length // FPS)]


def clean(name, takes, **settings):
    cropper = lipdata.Cropper(lipdata.CropSettings(**settings))
    outcomes = [outcome(cropper, *take) for take in takes]
    stored = sum(reason is None for _, reason in outcomes)
    row(f"{name}: stored", f"{stored} of {len(takes)}", "99%", stored >= 0.99 * len(takes))
    for flag in ["damaged"] if cropper.settings.precropped else ["damaged", "mouth_covered"]:
        count = sum(flag in flags for flags, _ in outcomes)
        row(f"{name}: flagged {flag}", f"{count} of {stored}", "under 1%", count < 0.01 * stored)


def faulty(folder, scratch):
    people = [grey(min(person.iterdir())) for person in sorted(folder.glob("grid/video/*"))]
    cuts = [
        write_video(scratch / f"{number}.mp4", np.concatenate([first[20:35], second[35:49]]))
        for number, (first, second) in enumerate(pairwise(people))
    ]
    damaged = sorted(folder.glob("damaged/*"))
    for landmarker in ("dlib", "mesh"):
        cropper = lipdata.Cropper(lipdata.CropSettings(frames=None, landmarker=landmarker))
        caught = [outcome(cropper, path)[1] == "cut" for path in cuts]
        row(f"{landmarker}: cuts rejected", f"{sum(caught)} of {len(caught)}", "all", all(caught))
        outcomes = (outcome(cropper, path) for path in damaged)
        caught = [bool(reason) or "damaged" in flags for flags, reason in outcomes]
        row(f"{landmarker}: damage caught", f"{sum(caught)} of {len(caught)}", "all", all(caught))


def jump_cuts(name, videos, each, scratch):
    """Two moments of one video, at least 12 frames apart, joined in the middle of a window."""
    chance, cropper, reasons = np.random.default_rng(0), lipdata.Cropper(), []
    for video in videos:
        frames = grey(video)
        starts = chance.integers(0, len(frames) - 14, (20 * each, 2))
        pairs = [(first, second) for first, second in starts if abs(first + 14 - second) >= 12]
        for first, second in pairs[:each]:
            joined = np.concatenate([frames[first:][:14], frames[second:][:15]])
            reasons.append(outcome(cropper, write_video(scratch / "jump.mp4", joined))[1])
    row(f"{name}: jump cuts rejected", f"{sum(map(bool, reasons))} of {len(reasons)}")


def real_hand(folder):
    """A picture that shows a hand, and its mask."""
    with open_video(folder / "moving/turning.mp4") as video:
        [picture] = video.pictures([12])
    pixels = picture.cut(picture.region()).pixels.astype(np.float32)
    mask = cv2.fillPoly(np.zeros_like(pixels), [np.int32(HAND_OUTLINE).reshape(-1, 2)], 1)
    return pixels / np.median(pixels[mask > 0]), cv2.GaussianBlur(mask, (0, 0), 3)


def covered_mouths(hand, videos, scratch):
    """The hand is pasted over the mouth, at any angle and about as bright as the face."""
    chance, cropper = np.random.default_rng(1), lipdata.Cropper(lipdata.CropSettings(frames=None))
    paths = {
        "passes": lambda t: t / 9,
        "rises": lambda t: -1j * min(t, 0) / 8,
        "rests": lambda _: 0,
    }
    caught = dict.fromkeys(paths, 0)
    for video in videos:
        frames, crop = grey(video), cropper(video)
        shapes = crop.landmarks @ np.array([1, 1j])
        for name, path in paths.items():
            turn, arrival = np.exp(1j * chance.uniform(-1.4, 1)), chance.integers(8, 20)
            skin, covered = np.median(crop.frames) * chance.uniform(0.85, 1.15), []
            for n, box in enumerate(boxes_around(shapes)):
                step = turn * box.side / FACE_BESIDE_HAND
                at = shapes[n, MOUTH].mean() + path(n - arrival) * box.side - step * HAND_CENTRE
                matrix = np.array(
                    [[step.real, -step.imag, at.real], [step.imag, step.real, at.imag]]
                )
                pixels, mask = (
                    cv2.warpAffine(part, matrix, frames[n].shape[::-1]) for part in hand
                )
                covered.append(frames[n] * (1 - mask) + np.minimum(skin * pixels, 255) * mask)
            flags, reason = outcome(cropper, write_video(scratch / "hand.mp4", np.uint8(covered)))
            caught[name] += bool(reason) or "mouth_covered" in flags
    for name, count in caught.items():
        row(f"a hand that {name}: flagged or rejected", f"{count} of {len(videos)}")


def mesh_against_trees(videos):
    croppers = [lipdata.Cropper(lipdata.CropSettings(landmarker=n)) for n in ("dlib", "mesh")]
    distances, yaws = [], []
    for video in videos:
        crops = [cropper(video) for cropper in croppers]
        trees, mesh = (crop.landmarks @ np.array([1, 1j]) for crop in crops)
        distances.append(
            np.mean(np.abs((mesh - trees)[:, MOUTH].mean(axis=1)) / eye_distance(trees))
        )
        yaws.append(abs(crops[0].quality["head_turn"] - crops[1].quality["head_turn"]))
    middle, high = 100 * np.percentile(distances, [50, 90])
    what = f"mesh's mouth centre from dlib's, {len(videos)} clips"
    row(f"{what}, median", f"{middle:.2f}%", "2%", middle <= 2)
    row(f"{what}, 90th percentile", f"{high:.2f}%")
    row("mesh's head_turn from dlib's, median", f"{np.median(yaws):.1f} degrees")


def main(folder, scratch):
    news = sorted(folder.glob("news/*/*"))[HELD_OUT]
    letters = sorted(folder.glob("avletters/*/*/*"))[HELD_OUT]
    windows = [take for path in sorted(folder.glob("moving/*")) for take in seconds_of(path)]
    clean("moving", windows)
    clean("moving, mesh", windows, landmarker="mesh")
    clean("news", [(path,) for path in news])
    clean("AVLetters", [(path,) for path in letters], precropped=True)
    faulty(folder, scratch)
    jump_cuts("moving", sorted(folder.glob("moving/*")), 12, scratch)
    jump_cuts("news", news[::15], 1, scratch)
    covered_mouths(real_hand(folder), news[::22], scratch)
    mesh_against_trees(news[::4])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
