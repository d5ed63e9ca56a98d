"""An evaluation's models, tests and trials, joined to its audio."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from corpora.corpus import SKIPPED, Dropped, Side
from corpora.discs import Discs
from srekit.data.datadir import DataDir, Utterance
from srekit.errors import SrekitError, some

TrialRows = list[tuple[str, str, int]]  # model, test, label


class Speech(NamedTuple):
    """What is behind a model or a test."""

    sides: list[Side]
    gender: str
    source: str
    person: str | None
    speakers: int | None = None  # of a summed channel


@dataclass
class Evaluation:
    discs: Discs
    enroll: DataDir = field(default_factory=dict)
    test: DataDir = field(default_factory=dict)
    trials: dict[str, TrialRows] = field(default_factory=dict)  # by condition, in NIST's order
    people: set[str] = field(default_factory=set)  # every name that an evaluation speaker may have in training
    dropped: Dropped = field(default_factory=Dropped)
    caveats: set[str] = field(default_factory=set)  # how the trials fall short of those that NIST scores

    def fill(self, models: dict[str, Speech], tests: dict[str, Speech], trials: dict[str, TrialRows]) -> None:
        """Part of a condition would give figures that compare with nobody's, so missing audio is an error."""
        find = cache(self.discs.find)
        everything = models | tests
        skipped = {name for name, each in everything.items() if self.discs.skip & {side.segment for side in each.sides}}
        for condition, listed in trials.items():
            rows = [row for row in listed if row[0] not in skipped and row[1] not in skipped]
            enrolled, tested = sorted({row[0] for row in rows}), sorted({row[1] for row in rows})
            if not any(find(tests[name].sides[0].file) for name in tested):
                self.dropped.add("condition with no trials or no test audio", condition)
                continue
            files = {side.file for name in enrolled + tested for side in everything[name].sides}
            if missing := sorted(file for file in files if not find(file)):
                cure = f"add their disc to the entry `{self.discs.corpus}`, or name them under `skip`"
                raise SrekitError(f"{condition} needs {len(missing)} file(s) not found: {some(missing)}; {cure}")
            for model, test, _ in (row for row in listed if row[0] in skipped or row[1] in skipped):
                self.dropped.add(f"trial with audio {SKIPPED}", f"{condition}:{model}:{test}")
                self.caveats.add("some trials skipped")
            self.trials[condition] = rows
            for model in enrolled:  # a side that several models share is one recording, with an utterance for each
                for side in models[model].sides:
                    utterance = self._utterance(model, models[model], side)
                    self.enroll[utterance.id] = replace(utterance, recording=str(side))
            for test in tested:
                utterance = self._utterance(test, tests[test], tests[test].sides[0])
                self.test[test] = replace(utterance, id=test, recording=test)
        if not self.trials:
            cure = f"give the folders of its lists and of all its audio in the entry `{self.discs.corpus}`"
            raise SrekitError(f"{self.discs.paths[0]}: no condition has both trials and test audio; {cure}")

    def _utterance(self, owner: str, speech: Speech, side: Side) -> Utterance:
        self.people.update(filter(None, [speech.person]))
        labels = {
            "gender": speech.gender,
            "source": speech.source,
            "person": speech.person,
            "speakers": speech.speakers,
        }
        return side.utterance(self.discs.corpus, owner, self.discs.require(side.file), **labels)
