"""Synthetic heads that turn, and hands that pass them."""

import cv2
import numpy as np

MOUTH = 127.5, 155
"""Where the lips of `recordings.face()` are, to within its sway."""


def turned(frame, degrees):
    """Wrap the face round an ellipsoid with a nose, and turn that about the lips' vertical."""
    y, x = np.mgrid[:256, :256].astype(np.float32)
    across = x - MOUTH[0]
    skull = 72 * np.sqrt(np.clip(1 - (across / 60) ** 2 - ((y - 125) / 130) ** 2, 0, 1))
    nose = 16 * np.exp(-((across / 11) ** 2) - ((y - 132) / 16) ** 2)
    yaw = np.radians(degrees)
    shown = MOUTH[0] + across * np.cos(yaw) + (skull + nose - 69) * np.sin(yaw)
    shown += np.sin(yaw) * 69 * np.clip(np.abs(across) / 60 - 1, 0, 1)
    # Whatever turns away is hidden behind what came before it.
    if degrees > 0:
        shown = np.maximum.accumulate(shown, axis=1)
    else:
        shown = np.minimum.accumulate(shown[:, ::-1], axis=1)[:, ::-1]
    source = np.float32([np.interp(x[0], row, x[0]) for row in shown])
    return cv2.remap(frame, source, y, cv2.INTER_LINEAR)


def turning(frames, degrees):
    return np.stack([turned(frame, yaw) for frame, yaw in zip(frames, degrees, strict=True)])


def behind_a_hand(frames):
    """Four dark fingers sweep across the lower half of the face."""
    frames = frames.copy()
    for frame, left in zip(frames, range(-190, 400, 20), strict=False):
        for finger in range(left, left + 64, 16):
            cv2.line(frame, (finger, 125), (finger - 10, 255), 60, 10, cv2.LINE_AA)
    return frames
