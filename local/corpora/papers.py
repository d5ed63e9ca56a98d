"""Each paper's lists: which corpora it uses, and for what."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from corpora.corpus import MICROPHONE, Corpus
from corpora.discs import Discs
from corpora.evaluation import Evaluation, TrialRows
from corpora.fisher import prepare_fisher
from corpora.locations import Locations
from corpora.microphones import prepare_microphones
from corpora.mixer import SpeakerList, prepare_sre04
from corpora.overlap import Recordings, drop_copies, drop_overlap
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
    lists: Lists
    evaluation: Evaluation
    corpora: dict[str, Corpus]
    missing: dict[str, str]  # corpus → why it was left out
    trials: dict[str, TrialRows] = field(default_factory=dict)  # by place in the lists folder
    time_stamped: list[Discs] = field(default_factory=list)


def _speaker_list(locations: Locations) -> SpeakerList:
    discs = locations.open("speaker_list")
    return SpeakerList(discs.paths[0] if discs.paths[0].is_file() else discs.require("speaker_list"))


def _preparers(speakers: Callable[[], SpeakerList], fisher_part2: bool) -> dict[str, Callable[[Discs], Corpus]]:
    return {
        "sre04": lambda discs: prepare_sre04(discs, speakers()),
        "sre05": lambda discs: prepare_sre05(discs, speakers()),
        "sre06": lambda discs: prepare_sre06(discs, speakers()),
        "auxmic": prepare_microphones,
        **dict.fromkeys(SWITCHBOARD2, prepare_switchboard2),
        **dict.fromkeys(CELLULAR, prepare_cellular),
        "fisher": partial(prepare_fisher, with_part2=fisher_part2),
    }


def _utterances(corpora: Iterable[Corpus]) -> list[Utterance]:
    return [each for corpus in corpora for each in corpus.sides.values()]


def _drop_mixed_genders(corpora: Collection[Corpus]) -> None:
    men, women = ({each.speaker for each in _utterances(corpora) if each.gender == gender} for gender in "mf")
    for corpus in corpora:
        corpus.drop("speaker listed with both genders", lambda _, each: each.speaker in men and each.speaker in women)


def _read_training(
    locations: Locations, preparers: dict[str, Callable[[Discs], Corpus]], names: Collection[str], held: Evaluation
) -> tuple[dict[str, Corpus], dict[str, str]]:
    wanted = [name for name in ENTRIES if name in names]
    missing = {name: reason for name in wanted if (reason := locations.why_missing(name))}
    corpora = {name: preparers[name](locations.open(name)) for name in wanted if name not in missing}
    recordings = Recordings()
    drop_overlap(corpora.values(), held, recordings)
    _drop_mixed_genders(corpora.values())
    drop_copies([corpus for corpus in corpora.values() if not corpus.stereo], recordings)  # pairs are in no role
    return corpora, missing


def _fill_roles(roles: dict[str, tuple[str, ...]], corpora: dict[str, Corpus]) -> dict[str, list[str]]:
    """Whole sides only. An absent role would mean all of train/, so only a calibration set may go without."""
    filled = {}
    for role, names in roles.items():
        present = [corpora[name] for name in names if name in corpora]
        if keys := [each.id for one in present for side, each in one.sides.items() if side not in one.excerpts]:
            filled[role] = sorted(keys)
        elif role not in CALIBRATION_SETS:
            raise SrekitError(f"nothing is left to fill roles/{role}; give at least one of {', '.join(names)}")
    return filled


def _assemble(
    title: str,
    roles: dict[str, tuple[str, ...]],
    evaluation: Evaluation,
    corpora: dict[str, Corpus],
    missing: dict[str, str],
) -> Prepared:
    """The description heads every table, so it owns up to what differs from the paper's data."""
    train = {each.id: each for each in _utterances(corpora.values())}
    parts = {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}
    caveats = [f"trained without {', '.join(missing)}"] if missing else []
    caveats += sorted(evaluation.caveats)
    lists = Lists(parts, roles=_fill_roles(roles, corpora), description="; ".join([title, *caveats]))
    trials = {f"trials/{name}": rows for name, rows in evaluation.trials.items()}
    return Prepared(lists, evaluation, corpora, missing, trials)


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


def _sre06_evaluation(locations: Locations, speakers: SpeakerList, whole_8conv4w: bool) -> Evaluation:
    """Most of SRE'05's speakers recur in 8conv4w. They can train the models or be tested, but not both."""
    discs = locations.open("sre06")
    if whole_8conv4w:
        evaluation = prepare_sre06_evaluation(discs, speakers, [EIGHT_SIDES], ())
        evaluation.caveats.add("8conv4w whole, trained without its SRE'05 speakers")
        return evaluation
    sre05_segments = {} if locations.why_missing("sre05") else read_protocol(locations.open("sre05")).kinds
    return prepare_sre06_evaluation(discs, speakers, CONDITIONS, sre05_segments)


def sre06_lists(locations: Locations, whole_8conv4w: bool = False) -> Prepared:
    speakers = _speaker_list(locations)
    evaluation = _sre06_evaluation(locations, speakers, whole_8conv4w)
    names = {"auxmic"}.union(*SRE06_ROLES.values())
    corpora, missing = _read_training(locations, _preparers(lambda: speakers, fisher_part2=False), names, evaluation)
    if sre05 := corpora.get("sre05"):
        sre05.drop("microphone speech with no telephone twin", lambda _, each: each.source == MICROPHONE)
    if paired := corpora.get("auxmic"):
        twins = paired.stereo
        paired.drop("telephone twin dropped", lambda side, _: side in twins and twins[side] not in paired.sides)

    prepared = _assemble(locations.description or "NIST SRE 2006", SRE06_ROLES, evaluation, corpora, missing)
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


def _keep_one_source(corpus: Corpus, on_microphone: set[str]) -> None:
    """§5: a speaker is heard through one source only. Microphone speech is the scarcer, so that is what stays."""
    corpus.drop("10-second excerpt", lambda side, _: side in corpus.excerpts)
    reason = "telephone speech of a microphone speaker"
    corpus.drop(reason, lambda _, each: each.speaker in on_microphone and each.source != MICROPHONE)


def sre10_lists(locations: Locations) -> Prepared:
    evaluation = prepare_sre10_evaluation(locations.open("sre10"))
    preparers = _preparers(partial(_speaker_list, locations), fisher_part2=True)
    corpora, missing = _read_training(locations, preparers, SRE10_ROLES["ubm"], evaluation)
    on_microphone = {each.speaker for each in _utterances(corpora.values()) if each.source == MICROPHONE}
    for corpus in corpora.values():
        _keep_one_source(corpus, on_microphone)
    return _assemble(locations.description or "NIST SRE 2010, extended", SRE10_ROLES, evaluation, corpora, missing)


PAPERS = {"sre06": sre06_lists, "sre10": sre10_lists}
