"""Joint factor analysis by brute force: the joint Gaussian of all of a speaker's frames, written out in full."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from srekit.maths.jfa import Jfa


@dataclass
class Recording:
    gaussians: np.ndarray  # (T,): the one that drew each frame
    frames: np.ndarray  # (T, D)


def random_jfa(rng, speaker_factors=2, channel_factors=2, components=4, dim=3):
    shape = components, dim
    v, u = (rng.normal(0, 0.6, (*shape, rank)) for rank in (speaker_factors, channel_factors))
    return Jfa(rng.normal(size=shape), v, rng.uniform(0.2, 0.8, shape), u, rng.uniform(0.4, 2, shape))


def draw_speaker(jfa, rng, recordings, frames, gaussians=None):
    """Recordings of one new speaker. Only the first `gaussians` draw frames."""
    y, z = rng.normal(size=jfa.speaker.shape[2]), rng.normal(size=jfa.mean.shape)
    drawn = []
    for _ in range(recordings):
        means = jfa.mean + jfa.speaker @ y + jfa.diagonal * z + jfa.channel @ rng.normal(size=jfa.channel.shape[2])
        chosen = rng.integers(gaussians or len(means), size=frames)
        drawn.append(Recording(chosen, rng.normal(means[chosen], np.sqrt(jfa.variances[chosen]))))
    return drawn


def statistics(jfa, recordings):
    """N (U, C), F (U, CD), and S (C, D) summed over the recordings."""
    hard = [(np.eye(len(jfa.mean))[each.gaussians].T, each.frames) for each in recordings]
    counts = np.array([alignment.sum(axis=1) for alignment, _ in hard], np.float32)
    first = np.array([(alignment @ frames).ravel() for alignment, frames in hard], np.float32)
    return counts, first, sum(alignment @ frames**2 for alignment, frames in hard)


def flat(loadings):
    return loadings.reshape(loadings.shape[0] * loadings.shape[1], loadings.shape[2]).astype(float)


def speaker_covariance(jfa):
    return flat(jfa.speaker) @ flat(jfa.speaker).T + np.diag(jfa.diagonal.ravel() ** 2)


def observation(jfa, recordings):
    """All the frames less m, the matrix that picks their entries of s − m, and their covariance given s."""
    components, dim = jfa.mean.shape
    picks = [np.kron(np.eye(components)[each.gaussians], np.eye(dim)) for each in recordings]
    u = flat(jfa.channel)
    noise = block_diag(*(pick @ u @ u.T @ pick.T + np.diag(pick @ jfa.variances.ravel()) for pick in picks))
    centred = np.concatenate([(each.frames - jfa.mean[each.gaussians]).ravel() for each in recordings])
    return centred, np.vstack(picks), noise


def posterior(jfa, recordings, prior=None):
    """The mean and diagonal variance of s − m. `prior` is such a pair, in place of the model's own."""
    mean, covariance = (prior[0].ravel(), np.diag(prior[1].ravel())) if prior else (0, speaker_covariance(jfa))
    centred, pick, noise = observation(jfa, recordings)
    gain = np.linalg.solve(pick @ covariance @ pick.T + noise, pick @ covariance).T
    mean = mean + gain @ (centred - (pick * mean).sum(axis=1))
    return mean.reshape(jfa.mean.shape), np.diag(covariance - gain @ pick @ covariance).reshape(jfa.mean.shape)


def log_likelihood(jfa, recordings):
    """Of one speaker's recordings, with x, y and z integrated out."""
    centred, pick, noise = observation(jfa, recordings)
    return multivariate_normal.logpdf(centred, cov=pick @ speaker_covariance(jfa) @ pick.T + noise)


def frame_score(jfa, mean, variance, test):
    """log ∫ exp E_s[log p(frames | s, x)] p(x) dx, less its value at s = m, for each frame."""
    centred, pick, noise = observation(jfa, [test])
    density = multivariate_normal(cov=noise).logpdf
    doubt = 0.5 * (variance / jfa.variances)[test.gaussians].sum()
    return (density(centred - pick @ mean.ravel()) - doubt - density(centred)) / len(test.frames)


def stored_statistics(jfa, recordings):
    """As an extractor gives them: for each recording, a row of N, F and S for each Gaussian."""
    each = (statistics(jfa, [recording]) for recording in recordings)
    return [np.hstack([counts.T, first.reshape(jfa.mean.shape), second]) for counts, first, second in each]
