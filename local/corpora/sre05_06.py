"""SRE'05 and SRE'06 as training data, and SRE'06 as an evaluation."""

from collections.abc import Collection

from corpora.corpus import MICROPHONE, Corpus, Side
from corpora.discs import Discs
from corpora.evaluation import Evaluation, Speech, TrialRows
from corpora.mixer import SpeakerList
from corpora.protocol import (
    EXCERPT,
    ON_MICROPHONE,
    SRE06_KEYS,
    SUMMED,
    TEST_KINDS,
    Key,
    Protocol,
    read_protocol,
    read_sre05_key,
    read_sre06_key,
)
from srekit.frontend.channels import TELEPHONE
from srekit.io.trials import LABELS

EIGHT_SIDES = "8conv4w-1conv4w"  # in which NIST repeated models of SRE'05, with their tests
CONDITIONS = (
    "1conv4w-1conv4w",
    EIGHT_SIDES,
    "1conv4w-10sec4w",
    "10sec4w-10sec4w",
    "1conv4w-1convmic",
    "1conv4w-1conv2w",
)  # the last is beyond the paper


def _source(protocol: Protocol, side: Side) -> str:
    return MICROPHONE if protocol.kinds[side.segment] == ON_MICROPHONE else TELEPHONE


def _training_corpus(discs: Discs, speakers: SpeakerList, key: Key) -> Corpus:
    """Only NIST's lists tell microphones and excerpts from whole telephone sides, so a side must be in one."""
    protocol = read_protocol(discs)
    corpus = Corpus(discs, models={name: model.sides for name, model in protocol.models.items()})
    corpus.trials = protocol.trials
    pins, claims = key.pins(protocol), speakers.of(discs.corpus)
    names, listed = speakers.name_pins(pins), {side for side, _, _ in claims}
    keyed = [(side, names[pin], protocol.genders.get(side)) for side, pin in pins.items() if side not in listed]
    nameless = [(side, None, None) for side in protocol.genders if side not in listed and side not in pins]
    for side, speaker, gender in [*claims, *keyed, *nameless]:
        if side.segment in protocol.kinds:
            corpus.add(side, speaker, gender, _source(protocol, side), key.calls.get(side.segment))
    corpus.excerpts = {side for side in corpus.sides if protocol.kinds[side.segment] == EXCERPT}
    return corpus.finish()


def prepare_sre05(discs: Discs, speakers: SpeakerList) -> Corpus:
    """LDC2011S01 and LDC2011S04. OpenSLR 10's key, if it is there, names the sides that `speaker_list` lacks."""
    path = discs.find("sre05-key*.txt")
    return _training_corpus(discs, speakers, read_sre05_key(path) if path else Key())


def prepare_sre06(discs: Discs, speakers: SpeakerList) -> Corpus:
    """LDC2011S09, LDC2011S10 and LDC2012S01, for training. The keys are optional, as for SRE'05."""
    models, segments = map(discs.find, SRE06_KEYS)
    return _training_corpus(discs, speakers, read_sre06_key(models, segments) if models and segments else Key())


def prepare_sre06_evaluation(
    discs: Discs, speakers: SpeakerList, conditions: Collection[str], sre05_segments: Collection[str]
) -> Evaluation:
    """The trials of NIST's indexes, less those that the key marks bad and those of 8conv4w on `sre05_segments`."""
    evaluation, protocol, key = (
        Evaluation(discs),
        read_protocol(discs, [*TEST_KINDS, SUMMED]),
        read_sre06_key(*map(discs.require, SRE06_KEYS)),
    )
    names = speakers.name_pins(key.pins(protocol))
    models = {
        name: Speech(model.sides, model.gender, TELEPHONE, names.get(key.models.get(name, "")))
        for name, model in protocol.models.items()
    }
    repeated = {name for name, model in models.items() if any(side.segment in sre05_segments for side in model.sides)}
    tests: dict[str, Speech] = {}
    trials: dict[str, TrialRows] = {condition: [] for condition in conditions}
    for condition, kept in trials.items():
        for model, side in protocol.trials.get(condition, ()):
            if (answer := key.answers.get((model, side))) in (None, "bad"):
                reason = "trial that the key marks bad" if answer else "trial that is not in the key"
                evaluation.dropped.add(reason, f"{condition}:{model}:{side}")
            elif condition == EIGHT_SIDES and (model in repeated or side.segment in sre05_segments):
                evaluation.dropped.add("trial on SRE'05's audio (see --whole-8conv4w)", f"{condition}:{model}:{side}")
                evaluation.caveats.add("8conv4w without its trials on SRE'05's audio")
            else:
                person = names.get(key.tests.get(side, ""))
                voices = 2 if protocol.kinds[side.segment] == SUMMED else None
                tests[str(side)] = Speech([side], protocol.genders[side], _source(protocol, side), person, voices)
                kept.append((model, str(side), LABELS[str(answer)]))
    evaluation.fill(models, tests, trials)
    heard = {each.recording for each in (evaluation.enroll | evaluation.test).values()}
    evaluation.people |= {speaker for side, speaker, _ in speakers.of(discs.corpus) if str(side) in heard}
    return evaluation
