"""The parts of a calibration, on made-up numbers. `test_deployment` has them at work."""

import cv2
import msgspec
import numpy as np
import pytest
from scipy.special import softmax

from lipmodels.calibration.fitting import Outputs, calibration_error, greatest_distance, temperature
from lipmodels.calibration.mouth_motion import peak_motion
from lipmodels.calibration.word_distance import WordDistance


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_the_temperature_undoes_too_much_or_too_little_confidence(scale):
    random = np.random.default_rng(0)
    true = 3 * random.standard_normal((4000, 10))
    classes = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    found = temperature(Outputs(scale * true, true, classes))
    assert found == pytest.approx(scale, rel=0.05)
    errors = [
        calibration_error(softmax(logits, axis=1).max(axis=1), true.argmax(axis=1) == classes)
        for logits in (scale * true / found, 4 * true)
    ]
    assert errors[0] < 0.03 < 0.15 < errors[1]


def test_a_faultless_validation_does_not_make_a_model_certain():
    classes = np.arange(80) % 10
    logits = 4 * np.eye(10)[classes] + np.random.default_rng(0).normal(0, 0.3, (80, 10))
    chances = softmax(logits / temperature(Outputs(logits, logits, classes)), axis=1).max(axis=1)
    assert 0.95 < chances.mean() < 0.995


def test_an_unknown_word_stands_out_where_the_known_ones_hardly_vary():
    random = np.random.default_rng(0)
    means, spread = random.standard_normal((5, 64)), np.r_[[2.0] * 8, [0.1] * 56]

    def clips(count, shift=0):
        classes = np.arange(count) % 5
        features = means[classes] + spread * random.standard_normal((count, 64)) + shift
        return Outputs(np.eye(5)[classes], features, classes)

    distance = WordDistance.fitted(*clips(400)[1:], 5)
    distance = msgspec.json.decode(msgspec.json.encode(distance), type=WordDistance)
    limit = greatest_distance(distance, clips(200))
    assert 0.9 < np.mean(distance(*clips(1000)[1:]) < limit) < 0.99
    assert np.mean(distance(*clips(1000, shift=0.25)[1:]) < limit) < 0.2


def test_no_single_clip_is_stored():
    features = np.random.default_rng(0).standard_normal((13, 32))
    classes = np.array([0] * 12 + [1])
    distance = WordDistance.fitted(features, classes, 2)
    assert distance.has_mean.tolist() == [True, False]
    assert distance(features, classes)[-1] == np.inf
    assert len(distance.axes) // (4 * 32) == 3


def test_noise_light_and_a_moving_head_are_not_speech(cropper, shared_videos):
    spoken = cropper(min(shared_videos.glob("ma/*.mp4"))).frames
    random, still = np.random.default_rng(0), []
    for frame in range(29):
        swing = np.sin(frame / 4)
        move = cv2.getRotationMatrix2D((44, 44), 3 * swing, 1 + swing / 40)
        move[:, 2] += 2 * swing
        moved = cv2.warpAffine(spoken[14], move, (88, 88), borderMode=cv2.BORDER_REFLECT)
        still.append(((1 + swing / 10) * moved + random.normal(0, 4, moved.shape)).clip(0, 255))
    assert peak_motion(np.uint8(still)) < 0.3 * peak_motion(spoken)
    assert peak_motion(spoken[:1]) == peak_motion(0 * spoken) == 0
