"""SPLICE and microphone identification, on planted channels."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import norm

from srekit.maths.gmm import Gmm, grow
from srekit.maths.splice import Splice, identification_features, identify, train_splice

CENTRES = 8 * np.eye(4, 3)


def stereo_frames(rng, shifts, count):
    """Microphone and telephone frames. The channel shifts each cluster in its own way."""
    clusters = rng.integers(len(CENTRES), size=count)
    telephone = rng.normal(CENTRES[clusters], 0.7)
    return (telephone - shifts[clusters]).astype(np.float32), telephone.astype(np.float32)


def test_the_map_adds_the_posterior_mean_of_the_corrections(rng):
    weights, means, variances = rng.dirichlet(np.ones(4)), rng.normal(size=(4, 3)), rng.uniform(0.5, 2, (4, 3))
    corrections, frames = rng.normal(size=(4, 3)), rng.normal(size=(1200, 3))
    densities = np.log(weights) + norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(axis=2)
    expected = frames + softmax(densities, axis=1) @ corrections
    assert_allclose(Splice(weights, means, variances, corrections)(frames), expected, atol=1e-4)


def test_a_planted_map_is_recovered_on_new_frames(rng):
    shifts = rng.uniform(-1, 1, CENTRES.shape)
    microphone, telephone = stereo_frames(rng, shifts, 4000)
    splice = train_splice(grow(microphone, 8, 10, rng), microphone, rng.normal(telephone, 0.1))
    microphone, telephone = stereo_frames(rng, shifts, 1000)
    assert np.abs(microphone - telephone).mean() > 0.3
    assert np.abs(splice(microphone) - telephone).mean() < 0.02


def test_a_gaussian_that_drew_no_frames_corrects_nothing(rng):
    gmm, frames = Gmm(np.full(2, 0.5), np.array([[0.0], [50.0]]), np.ones((2, 1))), rng.normal(size=(999, 1))
    assert_allclose(train_splice(gmm, frames, frames + 2).corrections, [[2], [0]], atol=0.01)


def test_microphones_are_identified_at_any_recording_level(rng):
    colours = {name: rng.normal(0, 0.5, 5) for name in ("lapel", "podium", "headset")}

    def record(name, level):
        return (rng.normal(colours[name], size=(400, 5)) + level * np.eye(5)[0]).astype(np.float32)

    training = {name: identification_features(record(name, 10 * rank)) for rank, name in enumerate(colours)}
    models = [grow(frames, 2, 3, rng) for frames in training.values()]
    for number, name in enumerate(colours):
        assert {identify(models, record(name, level)) for level in (-20, 0, 10, 20)} == {number}
