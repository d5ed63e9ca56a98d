"""The training lists, trial indexes and keys of SRE'05 and SRE'06."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

from corpora.corpus import Side
from corpora.discs import Discs
from corpora.tables import rows
from srekit.errors import SrekitError

EXCERPT, CONVERSATION, ON_MICROPHONE = "10sec4w", "1conv4w", "1convmic"
SUMMED = "1conv2w"  # both sides of a call in one channel, which counts as side A
TRAINING_KINDS = (EXCERPT, CONVERSATION, "3conv4w", "8conv4w")  # enrolments on a summed channel are not read
TEST_KINDS = (EXCERPT, CONVERSATION, ON_MICROPHONE)
SRE06_KEYS = ("sre06_model_key*.txt", "sre06_test_seg_key*.txt")


class Model(NamedTuple):
    kind: str
    gender: str
    sides: list[Side]


@dataclass
class Protocol:
    models: dict[str, Model] = field(default_factory=dict)
    trials: dict[str, list[tuple[str, Side]]] = field(default_factory=dict)  # by condition, in the index's order
    kinds: dict[str, str] = field(default_factory=dict)  # segment → one of TEST_KINDS
    genders: dict[Side, str] = field(default_factory=dict)


def read_protocol(discs: Discs, tests: Sequence[str] = TEST_KINDS) -> Protocol:
    """Read whichever lists are there: LDC sells the training and the test discs apart."""
    protocol = Protocol()
    for kind, folder in product(TRAINING_KINDS, ("male", "female")):
        if not (path := discs.find(f"{folder}/{kind}.trn")):
            continue
        for number, (model, listed) in rows(path, "model file:side,file:side"):
            if model in protocol.models:
                raise SrekitError(f"{path}:{number}: model {model} is defined twice; keep one")
            sides = list(map(Side.parse, listed.split(",")))
            protocol.models[model] = Model(kind, folder[0], sides)
            protocol.kinds |= {side.segment: EXCERPT if kind == EXCERPT else CONVERSATION for side in sides}
            protocol.genders |= dict.fromkeys(sides, folder[0])
    for enrolled, tested in product(TRAINING_KINDS, tests):
        if path := discs.find(f"{enrolled}-{tested}*.ndx"):
            _read_index(path, enrolled, tested, protocol)
    return protocol


def _read_index(path: Path, enrolled: str, tested: str, protocol: Protocol) -> None:
    models = {name: model.gender for name, model in protocol.models.items() if model.kind == enrolled}
    for number, (model, gender, segment, channel) in rows(path, "model gender segment side"):
        side = Side.of(segment, channel)
        protocol.kinds[segment] = tested
        protocol.genders.setdefault(side, gender)
        if models and models.get(model) != gender:
            home = f"{'male' if gender == 'm' else 'female'}/{enrolled}.trn"
            raise SrekitError(f"{path}:{number}: model {model} is not in {home}; give lists of the same release")
        if models:
            protocol.trials.setdefault(f"{enrolled}-{tested}", []).append((model, side))


@dataclass
class Key:
    models: dict[str, str] = field(default_factory=dict)  # → speaker number
    tests: dict[Side, str] = field(default_factory=dict)  # → speaker number
    calls: dict[str, str] = field(default_factory=dict)  # test segment → the conversation that it is from
    answers: dict[tuple[str, Side], str] = field(default_factory=dict)  # target, nontarget or bad

    def pins(self, protocol: Protocol) -> dict[Side, str]:
        """The speaker number of every side that the key accounts for."""
        known = self.models.keys() & protocol.models.keys()
        return {side: self.models[name] for name in sorted(known) for side in protocol.models[name].sides} | self.tests


def read_sre05_key(path: Path) -> Key:
    """A line gives a model and one test segment of the same speaker."""
    key, shape = Key(), "model segment _ conversation side? speaker? _ _ gender? ..."
    for _, (model, segment, call, channel, pin, _gender) in rows(path, shape):
        if pin:
            key.models[model] = pin
        if pin and channel and segment != "xxxx":  # which stands where a model has no test
            key.tests[Side.of(segment, channel)], key.calls[segment] = pin, call
    return key


def read_sre06_key(model_key: Path, segment_key: Path) -> Key:
    """The segment key has a line for each trial."""
    key = Key({model: pin for _, (model, _, pin, _) in rows(model_key, "model condition speaker? gender? ...") if pin})
    shape = "segment condition conversation _ speaker? gender? side? _ _ model _ _ _ _ _ answer ..."
    targets, odd = 0, []
    for number, (segment, kind, call, pin, _, channel, model, answer) in rows(segment_key, shape):
        if kind == SUMMED:  # its line names both speakers, and the side that the model's had before summing
            key.answers[model, Side.of(segment, "a")] = answer
        elif channel:
            side = Side.of(segment, channel)
            key.answers[model, side], key.calls[segment] = answer, call
            if pin and answer != "bad":
                key.tests[side] = pin
            if answer == "target":
                targets += 1
                if pin != key.models.get(model):
                    odd.append(number)
    if len(odd) > targets / 2:
        fault = f"in this target trial and most others, the speaker is not the model's in {model_key}"
        raise SrekitError(f"{segment_key}:{odd[0]}: {fault}; give keys of the same release")
    return key
