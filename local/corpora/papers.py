"""Each paper's lists: which corpora it uses, and for what."""

import fnmatch
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from corpora import ldc, sre
from corpora.corpus import TWO_SPEAKERS, Corpus, Evaluation
from corpora.discs import Discs, Locations, segment_name
from importing import join_sessions, publishing
from srekit.data.datadir import DataDir, Utterance, by_speaker, grouped
from srekit.data.duplicates import file_identity
from srekit.data.folder import CALIBRATION_SETS, Lists, write_lists
from srekit.data.splits import MICROPHONE
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm
from srekit.io.text import read_lines, write_lines
from srekit.io.trials import NONTARGET, TARGET, make_trials

SWITCHBOARD2, CELLULAR = ("swb2p1", "swb2p2", "swb2p3"), ("swbcell1", "swbcell2")
SWITCHBOARD = SWITCHBOARD2 + CELLULAR
SRES = ("sre04", "sre05", "sre06")
READERS: dict[str, Callable[[Corpus], None]] = {
    "sre04": sre.read_sre04,
    **dict.fromkeys(SRES[1:], sre.read_sre05_or_06),
    "auxmic": ldc.read_microphones,
    **dict.fromkeys(SWITCHBOARD2, ldc.read_switchboard2),
    **dict.fromkeys(CELLULAR, ldc.read_cellular),
    "fisher": ldc.read_fisher,
}
ENTRIES = ("speaker_list", "sre10", *READERS)
# The last is beyond the paper.
SRE06_CONDITIONS = (
    "1conv4w-1conv4w",
    sre.EIGHT_SIDES,
    "1conv4w-10sec4w",
    "10sec4w-10sec4w",
    "1conv4w-1convmic",
    "1conv4w-1conv2w",
)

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


class Prepared:
    """An evaluation, and the training corpora less whatever they share with it or with each other."""

    lists: Lists
    time_stamped: Collection[Discs] = ()

    def __init__(self, evaluation: Evaluation, names: Collection[str], **readers: Callable[[Corpus], None]) -> None:
        locations = evaluation.locations
        self.evaluation = evaluation
        self.trials = evaluation.trials
        self.missing = {name: reason for name in READERS if name in names and (reason := locations.why_missing(name))}
        self.corpora = {name: Corpus(locations, name) for name in READERS if name in names and name not in self.missing}
        for name, corpus in self.corpora.items():
            (READERS | readers)[name](corpus)
            corpus.finish()

        files: dict[str, str] = {}
        identity = cache(file_identity)

        def recording(utterance: Utterance) -> Hashable:
            name = segment_name(utterance.audio) if utterance.corpus in sre.SHARED_FILE_NAMES else utterance.audio
            return identity(files.setdefault(name, utterance.audio)), utterance.side

        # Whoever speaks on a reused side is an evaluation speaker, whatever the lists call them.
        heard = set(map(recording, (evaluation.enroll | evaluation.test).values()))
        reused = self.drop("audio that the evaluation uses again", lambda entry: recording(entry) in heard)
        people = evaluation.people | reused
        self.drop("speaker of the evaluation", lambda entry: entry.speaker in people)
        genders = {(entry.speaker, entry.gender) for entry in self.utterances()}
        self.drop(
            "speaker listed with both genders", lambda entry: {(entry.speaker, "m"), (entry.speaker, "f")} <= genders
        )
        self.sessions = self._drop_copies(recording)

    def utterances(self) -> list[Utterance]:
        return [utterance for corpus in self.corpora.values() for utterance in corpus.sides.values()]

    def drop(self, reason: str, is_unwanted: Callable[[Utterance], object]) -> set[str]:
        """Return the speakers of the sides that it drops."""
        speakers = set()
        for corpus in self.corpora.values():
            for side, utterance in list(corpus.sides.items()):
                if is_unwanted(utterance):
                    corpus.remove(side, reason)
                    speakers.add(utterance.speaker)
        return speakers

    def _drop_copies(self, recording: Callable[[Utterance], Hashable]) -> dict[str | None, str]:
        """Of the copies of a side, keep the first whose call is known, or else the first, and join their sessions."""
        listed = [utterance for utterance in self.utterances() if utterance.corpus != "auxmic"]  # which is in no role
        listed.sort(key=lambda utterance: utterance.session == utterance.file)
        reasons: dict[Utterance, str] = {}
        parallel = []
        for kept, *others in grouped(listed, recording).values():
            if any(other.speaker != kept.speaker for other in others):
                reasons |= dict.fromkeys([kept, *others], TWO_SPEAKERS)
            else:
                reasons |= dict.fromkeys(others, f"copy of a side that {kept.corpus} has")
                parallel += [(kept.session, other.session) for other in others]
        for reason, copies in grouped(reasons, reasons.__getitem__).items():
            self.drop(reason, set(copies).__contains__)
        return join_sessions(parallel)

    def is_excerpt(self, utterance: Utterance) -> bool:
        return segment_name(utterance.audio) in self.corpora[str(utterance.corpus)].excerpts

    def assemble(self, title: str, roles: dict[str, tuple[str, ...]]) -> None:
        """The description heads every table, so it owns up to what differs from the paper's data."""
        evaluation = self.evaluation
        train = {
            entry.id: replace(entry, session=self.sessions.get(entry.session, entry.session))
            for entry in self.utterances()
        }
        caveats = [f"trained without {', '.join(self.missing)}"] if self.missing else []
        description = "; ".join([evaluation.locations.description or title, *caveats, *sorted(evaluation.caveats)])
        self.lists = Lists({"train": train, "enroll": evaluation.enroll, "test": evaluation.test}, {}, description)
        for role, names in roles.items():
            if keys := [key for key, entry in train.items() if entry.corpus in names and not self.is_excerpt(entry)]:
                self.lists.roles[role] = keys
            elif role not in CALIBRATION_SETS:  # an absent role would mean all of train/
                raise SrekitError(f"nothing is left to fill roles/{role}; give at least one of {', '.join(names)}")

    def add_calibration(self, corpus: Corpus, release: sre.Release) -> None:
        """Take the corpus's own models and trials, as far as their sides were kept. The speakers decide the labels."""
        whole = {
            model: [corpus.sides[side] for side in sides]
            for model, sides in release.models.items()
            if corpus.sides.keys() >= set(sides) and len({corpus.sides[side].speaker for side in sides}) == 1
        }
        # The paper's footnote says that 1convmic is calibrated on the auxiliary microphone data instead.
        for condition in [Path(place).name for place in self.trials if sre.ON_MICROPHONE not in place]:
            for model, side in release.trials[condition]:
                if model in whole and (test := corpus.sides.get(side)):
                    label = TARGET if test.speaker == whole[model][0].speaker else NONTARGET
                    self.trials.setdefault(f"calibration1/trials/{condition}", []).append((model, test.id, label))
                    self.lists.calibration.setdefault("calibration1", {})[model] = [entry.id for entry in whole[model]]
                else:
                    corpus.dropped.add("calibration trial that lost a side", f"{condition}:{model}:{side}")

    def report(self) -> Iterator[str]:
        yield self.lists.description
        for name, reason in self.missing.items():
            yield f"{name}: LEFT OUT, as {reason}"
        for name, corpus in self.corpora.items():
            yield f"{name}: {len(corpus.sides):,} sides of {len(by_speaker(corpus.sides.values())):,} speakers"
            yield from (f"  {line}" for line in corpus.dropped.summary())
        yield f"evaluation: {len(self.lists.model_genders()):,} models, {len(self.evaluation.test):,} tests"
        yield from (f"  {line}" for line in self.evaluation.dropped.summary())
        for role, keys in self.lists.roles.items():
            yield f"roles/{role}: {len(keys):,} sides"
        for place, rows in self.trials.items():
            yield f"{place}: {len(rows):,} trials, {sum(row[2] == TARGET for row in rows):,} of them targets"

    def publish(self, folder: Path) -> None:
        with publishing(folder, "\nTo go without a recording, name it under `skip`.") as temporary:
            write_lists(temporary, self.lists, {place: make_trials(rows) for place, rows in self.trials.items()})
            for part, data in self.lists.parts.items():
                lines = (line for discs in self.time_stamped for line in _ctm_lines(discs, data))
                if first := next(lines, None):
                    write_lines(temporary / part / "ctm", chain([first], lines))
            write_lines(temporary / "report.txt", self.report())
            dropped = (
                f"{corpus}\t{name}\t{reason}"
                for corpus, discs in [*self.corpora.items(), ("evaluation", self.evaluation)]
                for reason, names in discs.dropped.items()
                for name in names
            )
            write_lines(temporary / "dropped.tsv", ["corpus\tname\treason", *dropped])


def _ctm_lines(discs: Discs, data: DataDir) -> Iterator[str]:
    """Yield the discs' time stamps for these recordings, under the names that reco2file_and_channel gives them."""
    sides = {entry.file: "AB"[entry.side or 0] for entry in data.values() if entry.corpus == discs.name}
    paths = list(map(discs.require, sorted(fnmatch.filter(discs.files, "*.ctm")))) if sides else []
    matched = False
    for path in paths:
        read_ctm(path, problems := Problems())
        problems.check()
        for _, line in read_lines(path):
            first, *rest = line.split()
            matched |= segment_name(first) in discs.segments
            if (file := f"{discs.name}-{segment_name(first)}") in sides:
                # A file of SRE'04 holds one side, which its ctm calls 1 even where the key calls it B.
                yield " ".join([file, sides[file] if discs.name == "sre04" else rest[0], *rest[1:]])
    if paths and not matched:
        cure = "each line must start with the name of its audio file"
        raise SrekitError(f"{paths[0]}:1: no ctm line of {discs.name} names a recording; {cure}")


def sre06_lists(locations: Locations, whole_8conv4w: bool = False) -> Prepared:
    """Most of SRE'05's speakers recur in 8conv4w. They can train the models or be tested, but not both."""
    release = None if locations.why_missing("sre05") else sre.Release(Discs(locations, "sre05"))
    if whole_8conv4w:
        evaluation = sre.read_sre06_evaluation(locations, [sre.EIGHT_SIDES], ())
        evaluation.caveats.add("8conv4w whole, trained without its SRE'05 speakers")
    else:
        evaluation = sre.read_sre06_evaluation(locations, SRE06_CONDITIONS, release.kinds if release else ())
    prepared = Prepared(evaluation, {"auxmic"}.union(*SRE06_ROLES.values()), fisher=ldc.read_fisher_part1)
    corpora = prepared.corpora
    prepared.drop(
        "microphone speech with no telephone twin", lambda entry: (entry.corpus, entry.source) == ("sre05", MICROPHONE)
    )
    stereo = {}
    if paired := corpora.get("auxmic"):
        for side, twin in paired.stereo.items():
            if side in paired.sides and twin in paired.sides:
                stereo[paired.sides[side].id] = paired.sides[twin].id
            elif side in paired.sides:
                paired.remove(side, "telephone twin dropped")
    prepared.assemble("NIST SRE 2006", SRE06_ROLES)
    prepared.lists.stereo.update(stereo)
    prepared.time_stamped = [*filter(None, map(corpora.get, SRES)), evaluation]
    if release:
        prepared.add_calibration(corpora["sre05"], release)
    return prepared


def sre10_lists(locations: Locations) -> Prepared:
    """§5: a speaker is heard through one source only. Microphone speech is the scarcer, so that is what stays."""
    prepared = Prepared(sre.read_sre10_evaluation(locations), SRE10_ROLES["ubm"])
    on_microphone = {entry.speaker for entry in prepared.utterances() if entry.source == MICROPHONE}
    prepared.drop("10-second excerpt", prepared.is_excerpt)
    prepared.drop(
        "telephone speech of a microphone speaker",
        lambda entry: entry.speaker in on_microphone and entry.source != MICROPHONE,
    )
    prepared.assemble("NIST SRE 2010, extended", SRE10_ROLES)
    return prepared
