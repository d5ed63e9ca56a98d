"""Each paper's lists: which corpora it uses, and for what."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from corpora.corpus import MICROPHONE, Corpus
from corpora.discs import Discs
from corpora.evaluation import Evaluation, TrialRows
from corpora.fisher import prepare_fisher
from corpora.locations import Locations
from corpora.microphones import prepare_microphones
from corpora.mixer import prepare_sre04
from corpora.overlap import drop_copies, drop_overlap, recording_identifier
from corpora.protocol import ON_MICROPHONE, read_protocol
from corpora.sre05_06 import CONDITIONS, EIGHT_SIDES, prepare_sre05, prepare_sre06, prepare_sre06_evaluation
from corpora.sre10 import prepare_sre10_evaluation
from corpora.switchboard import prepare_cellular, prepare_switchboard2
from srekit.data.calibration import CALIBRATION_SETS, CalibrationSet
from srekit.data.datadir import Utterance
from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.io.trials import NONTARGET, TARGET

SWITCHBOARD2, CELLULAR = ("swb2p1", "swb2p2", "swb2p3"), ("swbcell1", "swbcell2")
SWITCHBOARD, SRES = SWITCHBOARD2 + CELLULAR, ("sre04", "sre05", "sre06")
ENTRIES = ("speaker_list", *SRES, "sre10", "auxmic", *SWITCHBOARD, "fisher")

# Role → corpora. Kenny and Yin, §1, §3 and §4; JFA has no back end, so that role repeats the subspace's data.
SRE06_ROLES = {
    "ubm": (*SWITCHBOARD, "fisher", "sre04"),
    "subspace": (*SWITCHBOARD, "sre04", "sre05"),
    "backend": (*SWITCHBOARD, "sre04", "sre05"),
    "cohort": (*SWITCHBOARD, "sre05"),
    "calibration1": ("sre05",),
    "calibration2": ("fisher",),
}
# McLaren and van Leeuwen, §5. They use no cohort, so that role repeats the back end's data.
SRE10_ROLES = {
    "ubm": (*SRES, "swb2p3", *CELLULAR, "fisher"),
    "subspace": (*SRES, "swb2p3", *CELLULAR, "fisher"),
    "backend": (*SRES, "swb2p3", *CELLULAR),
    "cohort": (*SRES, "swb2p3", *CELLULAR),
}


@dataclass
class Prepared:
    evaluation: Evaluation
    corpora: dict[str, Corpus]
    missing: dict[str, str]  # corpus → why it was left out
    lists: Lists = field(init=False)
    trials: dict[str, TrialRows] = field(default_factory=dict)  # by place in the lists folder
    time_stamped: list[Discs] = field(default_factory=list)

    def assemble(self, title: str, roles: dict[str, tuple[str, ...]]) -> None:
        """The description heads every table, so it owns up to what differs from the paper's data."""
        train = {utterance.id: utterance for utterance in _utterances(self.corpora.values())}
        parts = {"train": train, "enroll": self.evaluation.enroll, "test": self.evaluation.test}
        caveats = [f"trained without {', '.join(self.missing)}"] if self.missing else []
        self.lists = Lists(parts, description="; ".join([title, *caveats, *sorted(self.evaluation.caveats)]))
        self.trials = {f"trials/{name}": rows for name, rows in self.evaluation.trials.items()}
        for role, names in roles.items():  # whole sides only
            present = filter(None, map(self.corpora.get, names))
            if keys := [corpus.sides[side].id for corpus in present for side in corpus.sides.keys() - corpus.excerpts]:
                self.lists.roles[role] = sorted(keys)
            elif role not in CALIBRATION_SETS:  # an absent role would mean all of train/
                raise SrekitError(f"nothing is left to fill roles/{role}; give at least one of {', '.join(names)}")


def _utterances(corpora: Iterable[Corpus]) -> list[Utterance]:
    return [each for corpus in corpora for each in corpus.sides.values()]


def _read_training(
    locations: Locations, names: Collection[str], evaluation: Evaluation, fisher_part2: bool
) -> Prepared:
    preparers: dict[str, Callable[[Discs], Corpus]] = {
        "sre04": lambda discs: prepare_sre04(discs, locations.speakers),
        "sre05": lambda discs: prepare_sre05(discs, locations.speakers),
        "sre06": lambda discs: prepare_sre06(discs, locations.speakers),
        "auxmic": prepare_microphones,
        **dict.fromkeys(SWITCHBOARD2, prepare_switchboard2),
        **dict.fromkeys(CELLULAR, prepare_cellular),
        "fisher": lambda discs: prepare_fisher(discs, fisher_part2),
    }
    wanted = [name for name in preparers if name in names]
    missing = {name: reason for name in wanted if (reason := locations.why_missing(name))}
    corpora = {name: preparers[name](locations.open(name)) for name in wanted if name not in missing}
    identify = recording_identifier()
    drop_overlap(corpora.values(), evaluation, identify)
    genders = {(utterance.speaker, utterance.gender) for utterance in _utterances(corpora.values())}
    for corpus in corpora.values():
        corpus.drop(
            "speaker listed with both genders", lambda _, kept: {(kept.speaker, "m"), (kept.speaker, "f")} <= genders
        )
    drop_copies([corpus for corpus in corpora.values() if not corpus.stereo], identify)  # pairs are in no role
    return Prepared(evaluation, corpora, missing)


def _calibration_trials(corpus: Corpus, conditions: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, TrialRows]]:
    """The corpus's own models and trials, as far as their sides were kept. The speakers decide the labels."""
    whole = {
        model: [corpus.sides[side] for side in sides]
        for model, sides in corpus.models.items()
        if all(side in corpus.sides for side in sides) and len({corpus.sides[side].speaker for side in sides}) == 1
    }
    trials: dict[str, TrialRows] = {}
    for condition in conditions:
        for model, side in corpus.trials.get(condition, ()):
            if model in whole and (test := corpus.sides.get(side)):
                label = TARGET if test.speaker == whole[model][0].speaker else NONTARGET
                trials.setdefault(condition, []).append((model, test.id, label))
            else:
                corpus.dropped.add("calibration trial that lost a side", f"{condition}:{model}:{side}")
    used = {row[0] for rows in trials.values() for row in rows}
    return {model: [each.id for each in whole[model]] for model in sorted(used)}, trials


def sre06_lists(locations: Locations, whole_8conv4w: bool = False) -> Prepared:
    """Most of SRE'05's speakers recur in 8conv4w. They can train the models or be tested, but not both."""
    speakers = locations.speakers
    keeps_sre05 = not whole_8conv4w and not locations.why_missing("sre05")
    repeated = read_protocol(locations.open("sre05")).kinds if keeps_sre05 else ()
    conditions = [EIGHT_SIDES] if whole_8conv4w else CONDITIONS
    evaluation = prepare_sre06_evaluation(locations.open("sre06"), speakers, conditions, repeated)
    if whole_8conv4w:
        evaluation.caveats.add("8conv4w whole, trained without its SRE'05 speakers")
    prepared = _read_training(locations, {"auxmic"}.union(*SRE06_ROLES.values()), evaluation, fisher_part2=False)
    corpora = prepared.corpora
    if sre05 := corpora.get("sre05"):
        sre05.drop("microphone speech with no telephone twin", lambda _, each: each.source == MICROPHONE)
    if paired := corpora.get("auxmic"):
        twins = paired.stereo
        paired.drop("telephone twin dropped", lambda side, _: side in twins and twins[side] not in paired.sides)

    prepared.assemble(locations.description or "NIST SRE 2006", SRE06_ROLES)
    prepared.time_stamped = [corpora[name].discs for name in SRES if name in corpora] + [evaluation.discs]
    if paired:
        sides = paired.sides
        prepared.lists.stereo.update({sides[side].id: sides[twin].id for side, twin in twins.items() if side in sides})
    if sre05:  # the paper's footnote: 1convmic is calibrated on the auxiliary microphone data instead
        models, trials = _calibration_trials(sre05, (name for name in evaluation.trials if ON_MICROPHONE not in name))
        if models:
            prepared.lists.calibration["calibration1"] = CalibrationSet(models, {})
            prepared.trials |= {f"calibration1/trials/{name}": rows for name, rows in trials.items()}
    return prepared


def sre10_lists(locations: Locations) -> Prepared:
    """§5: a speaker is heard through one source only. Microphone speech is the scarcer, so that is what stays."""
    evaluation = prepare_sre10_evaluation(locations.open("sre10"))
    prepared = _read_training(locations, SRE10_ROLES["ubm"], evaluation, fisher_part2=True)
    on_microphone = {kept.speaker for kept in _utterances(prepared.corpora.values()) if kept.source == MICROPHONE}
    for corpus in prepared.corpora.values():
        for side in sorted(corpus.excerpts & corpus.sides.keys()):
            corpus.remove(side, "10-second excerpt")
        reason = "telephone speech of a microphone speaker"
        corpus.drop(reason, lambda _, kept: kept.speaker in on_microphone and kept.source != MICROPHONE)
    prepared.assemble(locations.description or "NIST SRE 2010, extended", SRE10_ROLES)
    return prepared


PAPERS = {"sre06": sre06_lists, "sre10": sre10_lists}
