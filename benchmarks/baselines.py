"""The usual scripts, for comparison. Needs no lipdata, since MediaPipe needs its own environment.

python baselines.py A|B OUTPUT_FOLDER VIDEO... prints CPU seconds a frame, start-up left out.
Both decode to RGB, find landmarks on every frame, smooth them over 13 frames, warp the face to
256x256, cut 96x96 around the mouth and save a compressed .npz.
"""

import sys
import time
from pathlib import Path

import av
import cv2
import numpy as np

MOUTH = np.array([129.0, 158.0])
"""The mouth's place on the 256x256 canvas."""


class Dlib:
    """Baseline A: the HOG detector and the shape predictor."""

    anchors = (33, 36, 39, 42, 45, 48, 54)
    mouth = slice(48, 68)

    def __init__(self):
        import dlib

        from lipdata.faces.downloads import find
        from lipdata.faces.geometry import NEUTRAL_FACE
        from lipdata.faces.model_files import DLIB_TREES

        self._detector = dlib.get_frontal_face_detector()
        self._predictor = dlib.shape_predictor(str(find(DLIB_TREES)))
        self.neutral = np.array([[point.real, point.imag] for point in NEUTRAL_FACE.values()])

    def __call__(self, rgb):
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        faces = self._detector(grey)
        return [(p.x, p.y) for p in self._predictor(grey, faces[0]).parts()] if faces else None


class MediaPipe:
    """Baseline B, Auto-AVSR's fast path: the full-range detector's eyes, nose and mouth."""

    anchors = (0, 1, 2, 3)
    mouth = slice(3, 4)
    neutral = np.array([[-26.7, -63.2], [26.8, -63.8], [0, -24], [0, 0]])

    def __init__(self):
        import mediapipe

        self._detector = mediapipe.solutions.face_detection.FaceDetection(0.5, model_selection=1)

    def __call__(self, rgb):
        faces = self._detector.process(rgb).detections
        points = faces[0].location_data.relative_keypoints[:4] if faces else []
        return [(point.x * rgb.shape[1], point.y * rgb.shape[0]) for point in points] or None


def crop(path, landmarker):
    """The crops, and each frame's landmarks (NaN where no face was found)."""
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    found = {number: points for number, rgb in enumerate(frames) if (points := landmarker(rgb))}
    known = np.array(list(found.values()), float)
    raw = np.full((len(frames), *known.shape[1:]), np.nan)
    raw[list(found)] = known
    shapes = np.apply_along_axis(lambda v: np.interp(range(len(frames)), list(found), v), 0, known)
    crops = []
    for number, rgb in enumerate(frames):
        reach = min(6, number, len(frames) - 1 - number)
        smooth = shapes[number - reach : number + reach + 1].mean(axis=0)
        smooth += shapes[number].mean(axis=0) - smooth.mean(axis=0)
        anchors = smooth[list(landmarker.anchors)]
        matrix, _ = cv2.estimateAffinePartial2D(
            anchors, landmarker.neutral + MOUTH, method=cv2.LMEDS
        )
        face = cv2.warpAffine(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), matrix, (256, 256))
        x, y = np.rint(matrix @ [*smooth[landmarker.mouth].mean(axis=0), 1]).astype(int)
        crops.append(face[y - 48 : y + 48, x - 48 : x + 48])
    return np.stack(crops), raw


def main(name, output, *videos):
    cv2.setNumThreads(1)
    landmarker = {"A": Dlib, "B": MediaPipe}[name]()
    crop(videos[0], landmarker)
    frames, started = 0, time.process_time()
    for number, video in enumerate(videos):
        crops, _ = crop(video, landmarker)
        np.savez_compressed(Path(output, f"{number}.npz"), data=crops)
        frames += len(crops)
    print((time.process_time() - started) / frames)


if __name__ == "__main__":
    main(*sys.argv[1:])
