"""A whole model, fitted to a user's audio."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.adapt.copies import spread
from srekit.adapt.precision import choose_precision
from srekit.adapt.recalibration import ScoredPairs, recalibrate, require_trials
from srekit.adapt.speakers import Speakers, raw_scorer
from srekit.data.band import NARROW_RATE
from srekit.data.datadir import ADAPTED, AUGMENTED, Utterance, by_session, by_speaker
from srekit.data.duplicates import read_fingerprints
from srekit.data.folder import POOLED
from srekit.data.splits import TELEPHONE
from srekit.errors import SrekitError
from srekit.io.audio import read_header
from srekit.io.models import ParameterSet
from srekit.model import ADAPTED_TO, FINGERPRINTS, ChainKey, Condition, Model
from srekit.parts.backend import NoParameters
from srekit.parts.calibration import Calibration
from srekit.parts.domain import ANY_AUDIO
from srekit.parts.network import Embedder, NetworkSettings, fetch_network
from srekit.run.convention import say
from srekit.system import System

CONDITION = "adapted"  # an adapted model's only one
NO_LABELS = "it was adapted without speaker labels; for ratios, run utils/adapt.py on recordings of known speakers"
MIN_RECORDINGS, MAX_RECORDINGS = 20, 1000


class Adapted(NamedTuple):
    model: Model
    scored: ScoredPairs | None  # None without labels
    notes: list[str]


def has_labels(utterances: Sequence[Utterance]) -> bool:
    """Lists without labels make each recording a speaker of its own."""
    return len(by_speaker(utterances)) < len({utterance.recording for utterance in utterances})


def network_model(network: NetworkSettings, utterances: Sequence[Utterance], side: int | None = None) -> Model:
    """Return cosine scoring of a network's embeddings, at its own rate unless some of the audio is under that."""
    graph = fetch_network(network)
    rates = (read_header(entry.audio, NARROW_RATE, entry.side or 0).rate for entry in utterances)
    rate = NARROW_RATE if any(0 < rate < graph.sample_rate for rate in rates) else graph.sample_rate
    features = {"mfcc": {"sample_rate": rate}}
    system = System().but(
        input="network", features=features, network=network.but(name=""), scoring="cosine", wccn=False
    )
    graph, note = choose_precision(Embedder(graph, network, system.features), utterances, side)
    say(f"note: {note}")
    parameters = {ChainKey("cosine", POOLED, TELEPHONE): ParameterSet.holding(network=graph, cosine=NoParameters())}
    return raw_scorer({"cosine": system}, parameters, f"the network {Path(network.name).name}").model


def _fingerprints(model: Model, utterances: Sequence[Utterance], side: int | None) -> dict[str, Any]:
    """Return those of the training audio and of the user's, in place of any of an earlier adaptation."""
    data = {entry.id: replace(entry, side=side if entry.side is None else entry.side) for entry in utterances}
    found = {ADAPTED + key: bits for key, bits in read_fingerprints(data, model.features.sample_rate)[0].items()}
    known = next(iter(model.parameters.values())).get(FINGERPRINTS, dict)()
    found |= {key: known["bits"][row] for row, key in enumerate(known.get("ids", ())) if not key.startswith(ADAPTED)}
    arrays = {"ids": np.array(list(found)), "bits": np.array(list(found.values()))}
    return {FINGERPRINTS: arrays.copy} if found else {}


def adapt_model(
    model: Model, utterances: Sequence[Utterance], name: str, labelled: bool, side: int | None = None
) -> Adapted:
    """`name` says what the utterances are. If they are `labelled` with their speakers, the result is calibrated.

    The user's audio stands on both sides of a trial, so all of it takes the path of an enrolment.
    """
    groups = by_speaker(utterance for utterance in utterances if utterance.corpus != AUGMENTED).values()
    chosen = spread(map(by_session, groups), MAX_RECORDINGS)
    if labelled:
        require_trials(chosen)  # before the audio is read, too
    old = min(model.conditions.values(), key=lambda own: (own.channel != TELEPHONE, bool(own.calibration.reason)))
    scorer = raw_scorer(model.members, model.parameters)
    speakers = Speakers(scorer, chosen, labelled and model.takes_audio, side)
    if len(chosen) < len(utterances):
        speakers.notes.append(f"took {len(chosen):,} of the {len(utterances):,} recordings, spread over the speakers")
    if labelled:
        speakers.drop_lone_genders()
    used = [utterance for utterance in speakers.extracted if utterance.corpus != AUGMENTED]
    if labelled:
        require_trials(used)
    if len(used) < MIN_RECORDINGS:
        raise SrekitError(f"{name}: has {len(used)} recording(s) with speech; give at least {MIN_RECORDINGS}")

    adapters = speakers.adapters()
    scored = ScoredPairs({entry: own.quality for entry, own in speakers.extracted.items()}) if labelled else None
    # What joins the chains' scores into one is the old weights, averaged over the genders.
    start = np.mean(list(old.calibration.weights.values()) or [[1, 0]], axis=0).tolist()
    if scored:
        present = sorted({utterance.gender or POOLED for utterance in used})
        by_chain = scorer.map(lambda adapter: adapter.held_out_scores(scored), adapters.values())
        belongs = [[key.member == member for member in model.members] for key in adapters]
        # Weights from one gender alone serve no other.
        genders = present if scorer.genders or len(present) == 1 else [POOLED]
        calibration = recalibrate(start, genders, scored, np.transpose(by_chain) @ belongs)
        described = f"{len(by_speaker(used))} speakers"
        if not all(utterance.session for utterance in used):
            described += ", each file taken for a session"
    else:
        joining = dict.fromkeys(scorer.genders or [POOLED], start)
        calibration = Calibration(joining if len(model.members) > 1 else {}, NO_LABELS)
        described = f"{len(used):,} unlabelled recordings"

    fingerprints = _fingerprints(model, utterances, side)
    sources = sorted({utterance.source for utterance in used if utterance.source})
    condition = Condition(
        TELEPHONE, calibration, list(product(sources, sources)), [scored.domain] * 2 if scored else ANY_AUDIO
    )
    adapted = Model(
        id=uuid.uuid4().hex,
        name=model.name,
        data=f"{model.data.partition(ADAPTED_TO)[0]}{ADAPTED_TO}{name} ({described})",
        members=scorer.model.members,
        conditions={CONDITION: condition},
        parameters={key: ParameterSet(adapter(speakers.extracted) | fingerprints) for key, adapter in adapters.items()},
    )
    return Adapted(adapted, scored, speakers.notes)
