"""NIST's evaluations: SRE'04 to '06 as training data, and SRE'06 and SRE'10 as evaluations.

All draw on LDC's Mixer collections, whose speakers have one name across the years: mixer_NUMBER.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from sys import intern

from corpora.corpus import Corpus, Evaluation, Side
from corpora.discs import Discs, Locations
from corpora.tables import rows
from srekit.data.splits import GENDER_NAMES, MICROPHONE, TELEPHONE
from srekit.errors import SrekitError
from srekit.io.trials import LABELS, TrialRows

SHARED_FILE_NAMES = ("sre05", "sre06")  # SRE'06 holds part of SRE'05, and a file name means one recording in both
EXCERPT, CONVERSATION, ON_MICROPHONE = "10sec4w", "1conv4w", "1convmic"
SUMMED = "1conv2w"  # both sides of a call in one channel, which counts as side A
TRAINING_KINDS = (EXCERPT, CONVERSATION, "3conv4w", "8conv4w")  # enrolments on a summed channel are not read
TEST_KINDS = (EXCERPT, CONVERSATION, ON_MICROPHONE)
SRE06_KEYS = ("sre06_model_key*.txt", "sre06_test_seg_key*.txt")
EIGHT_SIDES = "8conv4w-1conv4w"  # in which NIST repeated models of SRE'05, with their tests
SRE10_CONDITIONS = {2: "int-int", 3: "int-tel", 4: "int-mic", 5: "tel-tel"}  # of the extended core trials


@cache
def speaker_list(locations: Locations) -> dict[str, list[tuple[Side, str, str | None]]]:
    """Read OpenSLR 15's table into the (side, speaker, gender) rows of each corpus."""
    discs = Discs(locations, "speaker_list")
    path = discs.paths[0] if discs.paths[0].is_file() else discs.require("speaker_list")
    corpora = defaultdict(list)
    for _, pin, gender, year, segment, channel in rows(path, "speaker gender? year segment side"):
        corpora[f"sre{year}"].append((Side(f"{segment}.sph", channel), f"mixer_{pin}", gender))
    return corpora


def read_sre04(corpus: Corpus) -> None:
    """All of it is telephone speech."""
    for row in speaker_list(corpus.locations)[corpus.name]:
        corpus.add(*row)


class Release:
    """The training lists, trial indexes and keys of SRE'05 or '06.

    Whichever lists are there are read, since LDC sells the training and the test discs apart.
    """

    def __init__(self, discs: Discs, tests: Sequence[str] = TEST_KINDS) -> None:
        self.discs = discs
        self.models: dict[str, list[Side]] = {}
        self.trials: dict[str, list[tuple[str, Side]]] = defaultdict(list)  # by condition, in the index's order
        self.kinds: dict[str, str] = {}  # segment → one of the `tests`
        self.genders: dict[str | Side, str] = {}  # of the models and the sides
        self.pins: dict[str | Side, str] = {}  # the speaker numbers that a key gives them
        self.calls: dict[str, str] = {}  # test segment → the conversation that it is from
        self.answers: dict[tuple[str, Side], str] = {}  # target, nontarget or bad
        enrolled = {kind: self._read_models(kind) for kind in TRAINING_KINDS}
        for kind, tested in product(TRAINING_KINDS, tests):
            path = discs.find(f"{kind}-{tested}*.ndx")
            for number, model, gender, segment, channel in rows(path, "model gender segment side"):
                side = Side(f"{segment}.sph", channel)
                self.kinds[segment] = tested
                self.genders.setdefault(side, gender)
                if enrolled[kind].get(model) == gender:
                    self.trials[f"{kind}-{tested}"].append((model, side))
                elif enrolled[kind]:
                    home = f"{GENDER_NAMES[gender]}/{kind}.trn"
                    raise SrekitError(
                        f"{path}:{number}: model {model} is not in {home}; give lists of the same release"
                    )

    def _read_models(self, kind: str) -> dict[str, str]:
        """Return their genders."""
        genders = {}
        for gender, folder in GENDER_NAMES.items():
            path = self.discs.find(f"{folder}/{kind}.trn")
            for number, model, listed in rows(path, "model file:side,file:side"):
                if model in self.models:
                    raise SrekitError(f"{path}:{number}: model {model} is defined twice; keep one")
                sides = self.models[model] = list(map(Side.parse, listed.split(",")))
                genders[model] = gender
                self.genders |= dict.fromkeys([model, *sides], gender)
                self.kinds |= {side.segment: EXCERPT if kind == EXCERPT else CONVERSATION for side in sides}
        return genders

    def read_sre05_key(self, path: Path | None) -> None:
        """A line gives a model and one test segment of the same speaker."""
        shape = "model segment _ conversation side? speaker? _ _ gender? ..."
        for _, model, segment, call, channel, pin, _ in rows(path, shape):
            if pin:
                self.pins[model] = pin
            if pin and channel and segment != "xxxx":  # which stands where a model has no test
                self.pins[Side(f"{segment}.sph", channel)] = pin
                self.calls[segment] = call

    def read_sre06_key(self, models: Path | None, segments: Path | None) -> None:
        """The segment key has a line for each trial."""
        self.pins |= {model: pin for _, model, _, pin, _ in rows(models, "model condition speaker? gender? ...") if pin}
        shape = "segment condition conversation _ speaker? gender? side? _ _ model _ _ _ _ _ answer ..."
        agrees = {}  # for the line of each target trial, whether the two keys name the same speaker
        for number, segment, kind, call, pin, _, channel, model, answer in rows(segments, shape):
            # A summed channel's line names both speakers, and the side that the model's had before summing.
            side = Side(f"{segment}.sph", "a" if kind == SUMMED else channel)
            self.answers[model, side] = answer
            if channel and kind != SUMMED:
                self.calls[segment] = call
                if pin and answer != "bad":
                    self.pins[side] = pin
                if answer == "target":
                    agrees[number] = pin == self.pins.get(model)
        if sum(agrees.values()) < len(agrees) / 2:
            fault = f"in this target trial and most others, the speaker is not the model's in {models}"
            raise SrekitError(
                f"{segments}:{min(agrees, key=agrees.__getitem__)}: {fault}; give keys of the same release"
            )

    def speakers(self) -> dict[str | Side, str]:
        """Name the speaker of each model and side that the key accounts for.

        A key's speaker numbers need not be those of `speaker_list`. Each takes the name of most of its sides there.
        """
        keyed = sorted(self.models.keys() & self.pins)
        pins = {side: self.pins[model] for model in keyed for side in self.models[model]} | self.pins
        listed = [row for corpus in SHARED_FILE_NAMES for row in speaker_list(self.discs.locations)[corpus]]
        votes = Counter((pins[side], speaker) for side, speaker, _ in listed if side in pins)
        names = dict(pair for pair, _ in reversed(votes.most_common()))
        return {owner: names.get(pin, f"mixer_{pin}") for owner, pin in pins.items()}

    def source(self, side: Side) -> str:
        return MICROPHONE if self.kinds[side.segment] == ON_MICROPHONE else TELEPHONE


def read_sre05_or_06(corpus: Corpus) -> None:
    """Only NIST's lists tell microphones and excerpts from whole telephone sides, so a side must be in one.

    The keys are optional. They name the speakers of the sides that `speaker_list` lacks.
    """
    release = Release(corpus)
    if corpus.name == "sre05":
        release.read_sre05_key(corpus.find("sre05-key*.txt"))
    elif all(keys := list(map(corpus.find, SRE06_KEYS))):
        release.read_sre06_key(*keys)
    listed = speaker_list(corpus.locations)[corpus.name]
    speakers = release.speakers()
    known = {row[0] for row in listed}
    others = [
        (side, speakers.get(side), release.genders.get(side))
        for side in speakers | release.genders
        if isinstance(side, Side) and side not in known
    ]
    for side, speaker, gender in listed + others:
        if side.segment in release.kinds:
            corpus.add(side, speaker, gender, release.source(side), release.calls.get(side.segment))
    corpus.excerpts = {segment for segment, kind in release.kinds.items() if kind == EXCERPT}


def read_sre06_evaluation(locations: Locations, conditions: Sequence[str], repeated: Collection[str]) -> Evaluation:
    """Take the indexes' trials, less those that the key marks bad and those of 8conv4w on `repeated` segments."""
    evaluation = Evaluation(locations, "sre06")
    release = Release(evaluation, [*TEST_KINDS, SUMMED])
    release.read_sre06_key(*map(evaluation.require, SRE06_KEYS))
    speakers = release.speakers()
    for model, sides in release.models.items():
        evaluation.define(model, sides, gender=release.genders[model], source=TELEPHONE, person=speakers.get(model))
    trials: dict[str, TrialRows] = {condition: [] for condition in conditions}
    for condition, kept in trials.items():
        for model, side in release.trials[condition]:
            answer = release.answers.get((model, side), "")
            if answer in ("", "bad"):
                reason = "trial that the key marks bad" if answer else "trial that is not in the key"
                evaluation.dropped.add(reason, f"{condition}:{model}:{side}")
            elif condition == EIGHT_SIDES and any(own.segment in repeated for own in [side, *release.models[model]]):
                evaluation.dropped.add("trial on SRE'05's audio (see --whole-8conv4w)", f"{condition}:{model}:{side}")
                evaluation.caveats.add("8conv4w without its trials on SRE'05's audio")
            else:
                evaluation.define(
                    str(side),
                    [side],
                    gender=release.genders[side],
                    source=release.source(side),
                    person=speakers.get(side),
                    speakers=2 if release.kinds[side.segment] == SUMMED else None,
                )
                kept.append((model, str(side), LABELS[answer]))
    evaluation.fill(trials)
    heard = {utterance.recording for utterance in (evaluation.enroll | evaluation.test).values()}
    evaluation.people |= {speaker for side, speaker, _ in speaker_list(locations)["sre06"] if str(side) in heard}
    return evaluation


def read_sre10_evaluation(locations: Locations) -> Evaluation:
    """The key names no test's speaker, so a test has a person only if it is some model's target."""
    evaluation = Evaluation(locations, "sre10")
    styles = {}

    def define(name: str, gender: str, side: Side, pin: str | None = None) -> None:
        """NIST's folders tell a call on the telephone from a call on a room microphone and from an interview."""
        styles[name] = "tel" if "phonecall/tel/" in side.file else "mic" if "phonecall/" in side.file else "int"
        source = TELEPHONE if styles[name] == "tel" else MICROPHONE
        evaluation.define(name, [side], gender=gender, source=source, person=pin and f"mixer_{pin}")

    training = evaluation.require("coreext.trn")
    index = evaluation.require("coreext-coreext.ndx")
    pins = dict(row[1:] for row in rows(evaluation.require("coreext.modelkey.csv"), "model,speaker?,..."))
    for number, model, gender, listed in rows(training, "model gender file:side"):
        if model in styles:
            raise SrekitError(f"{training}:{number}: model {model} is defined twice; keep one")
        define(model, gender, Side.parse(listed), pins.get(model))
    for listed, gender in {listed: gender for _, _, gender, listed in rows(index, "model gender file:side")}.items():
        define(str(Side.parse(listed)), gender, Side.parse(listed))

    trials: dict[str, TrialRows] = {condition: [] for condition in SRE10_CONDITIONS.values()}
    key = evaluation.require("coreext-coreext.trialkey.csv")
    # The first flag says whether a trial is scored, and the others whether it is in conditions 1 to 9.
    for number, model, segment, channel, answer, *flags in rows(key, "model,segment,side,answer" + ",flag" * 10):
        test = intern(f"{segment}-{channel}")  # millions of trials share a few names
        is_known = model in styles and test in styles
        for condition in (name for place, name in SRE10_CONDITIONS.items() if flags[place] == "y"):
            if flags[0] != "y" or answer == "bad":
                evaluation.dropped.add("trial that NIST does not score", f"{condition}:{model}:{test}")
            elif not is_known:
                fault = f"{test} is not in {index}" if model in styles else f"model {model} is not in {training}"
                raise SrekitError(f"{key}:{number}: {fault}; give lists of the same release")
            elif (found := f"{styles[model]}-{styles[test]}") != condition:
                fault = f"the flags make this trial {condition}, but the folders of its audio make it {found}"
                raise SrekitError(f"{key}:{number}: {fault}; fields 7 to 10 must be {', '.join(trials)}")
            else:
                trials[condition].append((intern(model), test, LABELS[answer]))
        if answer == "target" and is_known and (person := evaluation.labels[model]["person"]):
            evaluation.labels[test]["person"] = person
    evaluation.fill(trials)
    return evaluation
