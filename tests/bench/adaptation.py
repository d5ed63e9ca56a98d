#!/usr/bin/env python3
"""Adapt a libri8k model with ten speakers heard through a simulated microphone, and judge it on other speakers.

All are speakers of enroll/ and test/, so none trained the model. A chapter is a session, and has a room of its own.
"""

import use_venv

import argparse
import random
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from srekit.adapt.models import adapt_model
from srekit.data.datadir import by_session, by_speaker
from srekit.data.folder import read_lists
from srekit.frontend.channels import MICROPHONES, simulate
from srekit.io.audio import read_audio
from srekit.maths.metrics import evaluate
from srekit.parts.cohort import in_turn
from srekit.recordings import as_recordings
from srekit.scorer import Scorer
from srekit.stored import open_model

RATE, EACH_GENDER, RECORDINGS, JUDGED_RECORDINGS = 8000, 5, 8, 4


def record(corpus, microphone, folder):
    """Each speaker who has two chapters, with recordings taken from the chapters in turn."""
    lists, utterances, speakers = read_lists(corpus), {}, {}
    for each in (*lists.parts["enroll"].values(), *lists.parts["test"].values()):
        speaker, chapter, _ = each.id.split("-")
        utterances[each.id] = replace(each, speaker=speaker, session=chapter)
    for speaker, own in by_speaker(utterances.values()).items():
        for each in in_turn(sessions)[:RECORDINGS] if len(sessions := by_session(own)) > 1 else ():
            room = np.random.default_rng(zlib.crc32(f"{speaker} {each.session}".encode()))
            samples = simulate(read_audio(each.audio, RATE), RATE, microphone, room)
            soundfile.write(path := folder / f"{each.id}.wav", samples / 32768, RATE)
            speakers.setdefault(speaker, []).append(replace(each, audio=str(path)))
    return speakers


def judge(model, utterances):
    """Bounded ratios of all pairs of one gender that cross sessions, and the share of recordings that are refused."""
    scorer, targets, nontargets, refused = Scorer(model), [], [], []
    for gender in "mf":
        own = [utterance for utterance in utterances if utterance.gender == gender]
        silent = [recording.analysis(model.features).no_speech for recording in as_recordings(own)]
        spoken = [utterance for utterance, reason in zip(own, silent, strict=True) if not reason]
        enrolled = scorer.map(lambda utterance: scorer.enrol([utterance], utterance.gender), spoken)
        llrs = scorer.calibration.bounded(enrolled[0].gender, scorer.score(enrolled, spoken).values)
        speakers, sessions = np.array([utterance.session_key for utterance in spoken]).T
        same = speakers[:, None] == speakers
        targets.append(llrs[same & (sessions[:, None] != sessions)])
        nontargets.append(llrs[~same])
        refused += [bool(each.doubts) for each in enrolled]
    return evaluate(np.concatenate(targets), np.concatenate(nontargets)), np.mean(refused)


def row(name, metrics, refused, claimed=""):
    cllr, least = metrics["cllr"], metrics["min_cllr"]
    return f"{name:12}{metrics['eer']:7.1f}{cllr:7.3f}{least:9.3f}{cllr - least:7.3f}{refused:9.0%}{claimed:>17}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the fusion recipe's work folder on libri8k, or its export")
    parser.add_argument("corpus", type=Path, help="libri8k")
    parser.add_argument("--microphone", choices=MICROPHONES, default="mic1")
    parser.add_argument("--draws", type=int, default=5, help="of the ten speakers")
    args = parser.parse_args()
    model = open_model(args.model)
    with tempfile.TemporaryDirectory() as scratch:
        speakers = record(args.corpus, args.microphone, Path(scratch))
        print(f"simulated {args.microphone}: 10 speakers adapt, and {len(speakers) - 10} others judge")
        print(f"{'':12}  EER %   Cllr  minCllr    gap  refused  cross-validated")
        for draw in range(args.draws):
            rng, ten = random.Random(draw), []
            for gender in "mf":
                ten += rng.sample([name for name, own in speakers.items() if own[0].gender == gender], EACH_GENDER)
            others = [each for name, own in speakers.items() if name not in ten for each in own[:JUDGED_RECORDINGS]]
            if draw == 0:
                print(row("not adapted", *judge(model, others)), flush=True)
            adapted = adapt_model(model, [each for name in ten for each in speakers[name]], "ten", labelled=True)
            claimed = f"{adapted.validation.metrics['cllr']:.3f}"
            print(row(f"draw {draw}", *judge(adapted.model, others), claimed), flush=True)


if __name__ == "__main__":
    main()
