"""Augmentation is drawn once for a clip, and does what its settings say."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lipdata
from lipmodels.crops import without_margin
from lipmodels.inputs import Normalisation
from lipmodels.loading import Batch, frame_counts, without_frames
from lipmodels.nets.compact import close_view
from lipmodels.recipes import Recipe
from lipmodels.training.augmentation import Augmentation
from lipmodels.training.randaugment import OPERATIONS
from lipmodels.training.retiming import Retiming, Splice

UNCHANGED = Normalisation("dataset", 0, 1)


def augmented(frames, margin=0, lengths=None, word=(0, 1), **settings):
    torch.manual_seed(0)
    batch = Batch(frames, lengths, torch.arange(len(frames)), torch.tensor([word] * len(frames)))
    inputs = Augmentation(Recipe(**settings), lipdata.CropSettings(margin=margin), UNCHANGED)(batch)
    return inputs._replace(clips=inputs.clips[:, 0])


def noise(side=88):
    return torch.from_numpy(np.random.default_rng(0).integers(40, 200, (side, side), np.uint8))


def numbered(clips, frames):
    """Each frame's pixels are its number."""
    return torch.arange(frames, dtype=torch.uint8)[:, None, None].expand(clips, -1, 88, 88)


@pytest.mark.parametrize("margin", [0, 4])
def test_shifts_and_flips_move_whole_pixels(margin):
    picture = noise(88 + 2 * margin)
    padded = np.pad(picture, 4 - margin, "edge")
    views = {
        padded[y : y + 88, x : x + 88][::down, ::across].tobytes(): (y, x, down, across)
        for y in range(9)
        for x in range(9)
        for down in (1, -1)
        for across in (1, -1)
    }
    clips = augmented(picture.expand(100, 1, -1, -1), margin, shift=4, mirror=0.5, upside_down=0.5)[
        0
    ]
    assert (clips - clips.round()).abs().max() < 0.01
    drawn = [views[clip.round().byte().numpy().tobytes()] for clip in clips]
    assert [len(set(values)) for values in zip(*drawn, strict=True)] == [9, 9, 2, 2]
    plain = augmented(picture[None, None], margin).clips[0, 0]
    assert np.array_equal(plain.round(), padded[4:92, 4:92])


@pytest.mark.parametrize("setting", [{"rotation": 10}, {"blur": 1.5}, {"randaugment": 2}])
def test_a_clips_frames_change_alike_and_clips_differently(setting):
    clips = augmented(noise().expand(40, 3, -1, -1), **setting).clips
    assert torch.allclose(clips, clips[:, :1], atol=1e-3)
    assert len(clips[:, 0].flatten(1).round().unique(dim=0)) > 12
    assert 0 <= clips.min() <= clips.max() <= 255.01


@pytest.mark.parametrize("setting", ["scale", "aspect", "warp", "gamma", "lighting", "texture"])
def test_changes_of_face_and_light_hold_for_a_whole_clip(setting):
    clips = augmented(noise().expand(20, 3, -1, -1), **{setting: 0.3}).clips
    assert torch.allclose(clips, clips[:, :1], atol=1e-3)
    assert len(clips[:, 0].flatten(1).round().unique(dim=0)) == 20


def test_scale_aspect_and_gamma_stay_within_their_settings():
    ramp = torch.arange(88, dtype=torch.uint8).expand(300, 1, 88, 88)
    for setting in ("scale", "aspect"):
        rows = augmented(ramp, **{setting: 0.2}).clips[:, 0, 44]
        slopes = (rows[:, 54] - rows[:, 34]) / 20
        assert [slopes.min(), slopes.max()] == pytest.approx([1 / 1.2, 1.2], abs=0.01)
    greys = augmented(ramp, gamma=0.6).clips[:, 0, 0, 63]
    gammas = ((greys + 1) / 256).log() / np.log(0.25)
    assert [gammas.min(), gammas.max()] == pytest.approx([1 / 1.6, 1.6], abs=0.02)


@pytest.mark.parametrize(("size", "margin"), [(88, 0), (88, 4), (112, 0)])
def test_training_shows_the_compact_model_what_prediction_will(size, margin):
    rows, columns = np.mgrid[: size + 2 * margin, : size + 2 * margin] / size
    frames = torch.from_numpy(120 + 100 * np.sin(5 * rows) * np.cos(7 * columns)).byte()[None, None]
    crop = lipdata.CropSettings(size, margin)
    shown = Augmentation(Recipe(), crop, UNCHANGED, close_view=True).pictures(frames)
    assert (shown - close_view(without_margin(frames, size).float())).abs().max() < 2


@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=5),
    speed=st.floats(0, 1),
    shift=st.integers(0, 3),
)
def test_retiming_plays_only_a_clips_own_frames_in_order(lengths, speed, shift):
    frames, lengths = torch.arange(12.0).expand(len(lengths), 12), torch.tensor(lengths)
    torch.manual_seed(0)
    retimed = Retiming(frames, lengths, speed, shift)
    for times, old, new in zip(retimed(frames), lengths, retimed.lengths, strict=True):
        assert 0 <= times.min() <= times.max() <= old - 1
        assert 0 <= times.diff().min() <= times.diff().max() <= 1 + speed + 1e-4
        assert max(1, old / (1 + speed) - 0.51) <= new <= min(12, old * (1 + speed) + 0.51)
        if not shift:
            assert times[0] + times[new - 1] == pytest.approx(int(old) - 1, abs=1e-4)


@pytest.mark.parametrize("setting", [{"speed": 0.3}, {"variable_length": True}, {"mixup": 1}])
def test_sound_and_boundaries_follow_their_frames(setting):
    is_open = (torch.arange(20) // 3 == torch.arange(2, 4).repeat(6)[:, None]).float()
    frames = (200 * is_open).byte()[:, :, None, None].expand(-1, -1, 88, 88)
    audio = (torch.randn(640) * 3000 * is_open[:, :, None]).short()
    words = torch.tensor([[5, 13]] * 12)
    batch = Batch(frames, None, torch.arange(12), words, is_open, audio)
    inputs = Augmentation(Recipe(**setting), lipdata.CropSettings(), UNCHANGED)(batch)
    for number, length in enumerate(frame_counts(frames, inputs.lengths)):
        seen, heard = inputs.clips[number, 0, :length, 0, 0], inputs.sound[number, :length, 0]
        assert torch.allclose(seen / 200, inputs.boundaries[number, :length], atol=1e-3)
        assert not seen.any() or np.corrcoef(seen, heard)[0, 1] > 0.99


def test_a_splice_lends_movement_to_a_clips_ends_and_keeps_its_face():
    signs = torch.tensor([1, -1]).repeat(50)[:, None]
    movement = signs * torch.tensor([1, -1]).repeat(6)
    frames = (100 + 50 * signs + (15 + 5 * signs) * movement).byte()
    clips = augmented(frames[:, :, None, None].expand(-1, -1, 88, 88), splice=0.33).clips[..., 0, 0]
    replaced = (clips - frames).abs() > 0.01
    assert torch.allclose(clips[replaced], (2 * (100 + 50 * signs) - frames)[replaced].float())
    assert replaced.any(dim=0).tolist() == [True] * 3 + [False] * 6 + [True] * 3
    pictures, words = frames[:, :, None, None].float(), torch.tensor([[1, 10]] * 100)
    known = Batch(pictures, None, None, words, word_is_known=torch.ones(100, dtype=torch.bool))
    replaced = (Splice(pictures, None, 0.33, known).pictures(pictures) - pictures).abs() > 0.01
    assert replaced.any(dim=0).flatten().tolist() == [True] + [False] * 9 + [True] * 2


def test_rotation_stays_within_its_degrees():
    ramp = torch.arange(88, dtype=torch.uint8).expand(200, 1, 88, 88)
    clips = augmented(ramp, rotation=10).clips[:, 0]
    angles = torch.asin((clips[:, 54, 44] - clips[:, 34, 44]) / 20).rad2deg()
    assert -10.01 < angles.min() < -9
    assert 9 < angles.max() < 10.01


def test_randaugment_draws_each_operation():
    picture = noise()
    clips = augmented(picture.expand(400, 1, -1, -1), randaugment=1).clips[:, 0].round()
    outcomes = clips.flatten(1).unique(dim=0).unflatten(1, (88, 88))
    assert len(outcomes) == len(OPERATIONS) + 8  # the moves and three others go either way
    grey = picture.float()
    for expected in (
        grey,
        grey * 1.27,
        (grey - 40) * 255 / 159,
        torch.where(grey > 0.7 * 255, 255 - grey, grey),
        grey // 2 * 2,
    ):
        assert ((outcomes - expected).abs().amax(dim=(1, 2)) <= 0.51).sum() == 1


def test_variable_length_trims_around_the_word_and_deletes_up_to_four_frames():
    clips, lengths, *_ = augmented(
        numbered(200, 20), lengths=torch.full((200,), 18), word=(5, 13), variable_length=True
    )
    kept = [clip[:n, 0, 0].round().int().tolist() for clip, n in zip(clips, lengths, strict=True)]
    assert all(own == sorted(set(own)) for own in kept)
    assert {len(set(range(5, 13)) - set(own)) for own in kept} == {0, 1, 2, 3, 4}
    assert {own[0] for own in kept} >= set(range(6))
    assert max(own[-1] for own in kept) == 17


def test_time_masking_puts_the_mean_frame_in_one_stretch():
    clips = augmented(numbered(100, 12), lengths=torch.full((100,), 10), time_mask=3).clips
    masks = (clips[:, :, 0, 0] - torch.arange(12)).abs() > 0.01
    assert torch.allclose(clips[masks], torch.tensor(4.5))
    assert set(masks.sum(dim=1).tolist()) == {0, 1, 2, 3}
    assert masks.any(dim=0).tolist() == [True] * 10 + [False] * 2
    assert masks.diff(dim=1).sum(dim=1).max() == 2


def test_mixup_reports_the_shares_that_it_mixed():
    levels = torch.tensor([10, 50, 200], dtype=torch.uint8)
    frames = levels[:, None, None, None].expand(-1, 4, 88, 88)
    clips, lengths, _, own, _ = augmented(frames, lengths=torch.tensor([4, 2, 3]), mixup=1)
    assert torch.allclose(clips[:, 0, 0, 0], own * levels + (1 - own) * levels.roll(1))
    assert lengths.tolist() == [4, 4, 3]
    assert clips[1, 3, 0, 0] == pytest.approx(10 * (1 - own[1].item()))


@given(lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4), count=st.integers(0, 10))
def test_deleting_frames_keeps_their_order_and_at_least_one(lengths, count):
    frames = torch.arange(9).expand(len(lengths), 9)
    lots = torch.from_numpy(np.random.default_rng(count).random(frames.shape))
    real = frames < torch.tensor(lengths)[:, None]
    clips, left, *_ = without_frames(Batch(frames, None, None, None), real, count, lots)
    assert left.tolist() == [max(1, length - count) for length in lengths]
    for clip, length, kept, own in zip(clips, lengths, left, lots, strict=True):
        assert clip[:kept].tolist() == sorted(own[:length].topk(kept).indices.tolist())
