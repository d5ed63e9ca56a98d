"""A run's scores worked out again from its stored arrays, one trial at a time, without the code that scored them."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from dense_gaussians import log_ratio, mixture_log_ratio
from dense_jfa import flat
from helpers import read_columns, scores_by_trial
from srekit.io.ark import Table, read_scp
from srekit.maths.calibration import fit_calibration


def stored(path):
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "header"}
    return SimpleNamespace(**{name: a.astype(float) if a.dtype.kind == "f" else a for name, a in arrays.items()})


def tables(folder, name, *parts):
    """The named table of each of these subfolders, as one dict."""
    read = (Table(read_scp(folder / part / f"{name}.scp")) for part in parts)
    return {key: array.astype(float) for table in read for key, array in table.items()}


def log_densities(gmm, frames):
    """(T, C): log p(frame, Gaussian)."""
    return np.log(gmm.weights) + norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2)


def alignment(gmm, frames):
    return softmax(log_densities(gmm, frames), axis=1)


def centred(jfa, moments):
    """N / Σ and (F − N m) / Σ as supervectors, and the number of frames."""
    counts, first = moments[:, :1], moments[:, 1 : 1 + jfa.mean.shape[1]]
    return (counts / jfa.variances).ravel(), ((first - counts * jfa.mean) / jfa.variances).ravel(), counts.sum()


def _joint(jfa, mean, loadings, recordings):
    """The precision and the linear term of w and each recording's x, where s − m = mean + loadings w."""
    u = flat(jfa.channel)
    precision = np.eye(loadings.shape[1] + len(recordings) * u.shape[1])
    linear = np.zeros(len(precision))
    for own, moments in zip(np.eye(len(recordings)), recordings, strict=True):
        (weights, first, _), design = centred(jfa, moments), np.hstack([loadings, np.kron(own, u)])
        precision += design.T @ (weights[:, None] * design)
        linear += design.T @ (first - weights * mean)
    return precision, linear


def _posterior(jfa, mean, loadings, recordings):
    """The mean and variance of s − m."""
    (precision, linear), width = _joint(jfa, mean, loadings, recordings), loadings.shape[1]
    covariance = np.linalg.inv(precision)[:width]
    return mean + loadings @ covariance @ linear, np.sum(loadings @ covariance[:, :width] * loadings, axis=1)


def _speaker_loadings(jfa):
    return np.hstack([flat(jfa.speaker), np.diag(jfa.diagonal.ravel())])


def jfa_log_likelihood(jfa, speakers):
    """Of each speaker's statistics, with x, y and z integrated out, less a constant."""
    total, dim = 0, jfa.mean.shape[1]
    for recordings in speakers:
        precision, linear = _joint(jfa, 0, _speaker_loadings(jfa), recordings)
        counts, first, second = np.split(sum(recordings), [1, 1 + dim], axis=1)
        squares = (second - 2 * first * jfa.mean + counts * jfa.mean**2) / jfa.variances
        total -= 0.5 * (squares + counts * np.log(jfa.variances)).sum()
        total += 0.5 * (linear @ np.linalg.solve(precision, linear) - np.linalg.slogdet(precision)[1])
    return total


class DenseJfa:
    """Enrols with the telephone's parameters, and scores with those of the tests' channel."""

    def __init__(self, folder, tested=None, recursive=False, relative=False):
        self.telephone, self.tested = stored(folder / "jfa.npz"), stored((tested or folder) / "jfa.npz")
        self.recursive, self.relative = recursive, relative

    def enrol(self, recordings):
        if self.recursive and len(recordings) > 1:
            return self.update(self.enrol(recordings[:-1]), recordings[-1])
        return _posterior(self.telephone, 0, _speaker_loadings(self.telephone), recordings)

    def update(self, speaker, recording):
        return _posterior(self.telephone, speaker[0], np.diag(np.sqrt(speaker[1])), [recording])

    def score(self, speaker, test):
        (mean, variance), (weights, first, frames), u = speaker, centred(self.tested, test), flat(self.tested.channel)
        variance = variance - self.relative * np.sum(_speaker_loadings(self.tested) ** 2, axis=1)
        covariance = np.linalg.inv(np.eye(u.shape[1]) + u.T @ (weights[:, None] * u))
        with_speaker, without = (each @ u @ covariance @ (u.T @ each) for each in (first - weights * mean, first))
        return (first @ mean - 0.5 * weights @ (mean**2 + variance) + 0.5 * (with_speaker - without)) / frames


class DenseVectors:
    """WCCN and length normalisation, then the folder's one PLDA, its mixture of two, or else the cosine."""

    def __init__(self, folder):
        self.wccn, self.pldas = stored(folder / "wccn.npz"), list(map(stored, sorted(folder.glob("plda*.npz"))))

    def enrol(self, recordings):
        projected = (np.array(recordings) - self.wccn.mean) @ self.wccn.projection
        return projected / np.linalg.norm(projected, axis=1, keepdims=True)

    def update(self, speaker, recording):
        return np.vstack([speaker, self.enrol([recording])])

    def score(self, speaker, test):
        test = self.enrol([test])
        if not self.pldas:
            return speaker.sum(axis=0) @ test[0] / np.linalg.norm(speaker.sum(axis=0))
        if len(self.pldas) == 1:
            return log_ratio(self.pldas[0], speaker, test)
        return mixture_log_ratio(self.pldas, speaker, test)


def standardised(score, impostors):
    return (score - np.mean(impostors)) / np.std(impostors)


def cohort(path, table):
    """(speaker, recording) for each member of a stored cohort. Of the file, only their names are read."""
    names = stored(path) if path.exists() else SimpleNamespace(speakers=[], utterances=[])
    return [(speaker, table[key]) for speaker, key in zip(names.speakers, names.utterances, strict=True)]


class DenseChain:
    def __init__(self, backend, method, z_cohort, t_cohort, closest=None):
        self.backend, self.method, self.closest, self.z_cohort = backend, method, closest, z_cohort
        self.t_cohort = [(speaker, backend.enrol([recording])) for speaker, recording in t_cohort]

    def _impostors(self, model, own=None):
        return [self.backend.score(model, recording) for speaker, recording in self.z_cohort if speaker != own]

    @cached_property
    def _strangers(self):
        return [self._impostors(model, own) for own, model in self.t_cohort]

    def score(self, model, test):
        raw, by_model = self.backend.score(model, test), self._impostors(model)
        by_test = [self.backend.score(each, test) for _, each in self.t_cohort]
        if self.method == "zt":
            return standardised(standardised(raw, by_model), list(map(standardised, by_test, self._strangers)))
        if self.method == "as":
            by_model, by_test = sorted(by_model)[-self.closest :], sorted(by_test)[-self.closest :]
        sides = {"z": [by_model], "t": [by_test]}.get(self.method, [by_model, by_test])
        return np.mean([standardised(raw, each) for each in sides])

    def adapted_scores(self, model, tests, threshold):
        """The z-normed score of each test in turn. One that the enrolled model accepts then joins the model."""
        impostors, scores = self._impostors(model), []
        unadapted = [standardised(self.backend.score(model, test), impostors) for test in tests]
        for test, deciding in zip(tests, unadapted, strict=True):
            scores.append(standardised(self.backend.score(model, test), impostors))
            if deciding >= threshold:
                model = self.backend.update(model, test)
                impostors = self._impostors(model)
        return scores


def stage_scores(work, folder, trial_set, condition):
    """{(model, test): score} and {(model, test): whether it is a target}, from before calibration."""
    trials = read_columns(work / "protocol" / trial_set / "trials" / condition)
    scores = scores_by_trial(work / folder / "scores" / condition)
    assert list(scores) == [(model, test) for model, test, _ in trials]
    return scores, {(model, test): label == "target" for model, test, label in trials}


def fitted_weights(work, folders, trial_set, condition):
    """The calibration, or the fusion, of the scores in these folders."""
    read = [stage_scores(work, f"{folder}/{trial_set}", trial_set, condition) for folder in folders]
    columns = np.column_stack([list(scores.values()) for scores, _ in read])
    return fit_calibration(columns, np.array(list(read[0][1].values())))
