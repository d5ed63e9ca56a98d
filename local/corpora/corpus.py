"""What a reader fills in: the sides of a training corpus, or the models, tests and trials of an evaluation."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from corpora.discs import Discs, Locations, segment_name
from srekit.data.datadir import DataDir, Utterance
from srekit.data.splits import TELEPHONE
from srekit.errors import SrekitError, some
from srekit.io.ctm import SIDES
from srekit.io.trials import TrialRows

SKIPPED = "named under `skip`"
TWO_SPEAKERS = "listed under two speakers"
DAMAGED = {"sw_40019", "sw_40022", "sw_45024", "fe_03_00446", "fe_03_01243", "fe_03_06716"}  # as in Kaldi's recipes


class Side(NamedTuple):
    file: str  # as a list gives it, perhaps with folders
    channel: str  # a or b

    @classmethod
    def parse(cls, text: str) -> "Side":
        """Read `file:side`."""
        return cls(text[:-2], text[-1])

    @property
    def segment(self) -> str:
        return segment_name(self.file)

    def __str__(self) -> str:
        return f"{self.segment}-{self.channel}"

    def utterance(self, corpus: str, speaker: str, audio: Path, **labels: Any) -> Utterance:
        """Ids start with the speaker, so that they sort as Kaldi wants. Only within a corpus are file names unique."""
        name = f"{speaker}-{corpus}-{self}"
        file = f"{corpus}-{self.segment}"
        return Utterance(name, speaker, name, str(audio), None, file, SIDES[self.channel], corpus=corpus, **labels)


class Corpus(Discs):
    def __init__(self, locations: Locations, name: str) -> None:
        super().__init__(locations, name)
        self.claims: dict[Side, str | None] = {}  # the speaker that each is first listed under
        self.sides: dict[Side, Utterance] = {}  # those that are kept
        self.excerpts: set[str] = set()  # the segments that are 10-second cuts of others
        self.stereo: dict[Side, Side] = {}  # microphone → telephone

    def add(
        self, side: Side, speaker: str | None, gender: str | None, source: str = TELEPHONE, call: str | None = None
    ) -> None:
        if side in self.claims:
            if self.claims[side] != speaker and side in self.sides:
                self.remove(side, TWO_SPEAKERS)
            return
        self.claims[side] = speaker
        if side.segment in self.locations.skip:
            self.dropped.add(SKIPPED, side)
        elif side.segment in DAMAGED:
            self.dropped.add("known to be damaged", side)
        elif not (speaker and gender):
            self.dropped.add("speaker or gender unknown", side)
        elif audio := self.find(side.file):
            session = f"{self.name}-{call or side.segment}"
            self.sides[side] = side.utterance(self.name, speaker, audio, gender=gender, source=source, session=session)
        else:
            self.dropped.add("audio not found", side)

    def remove(self, side: Side, reason: str) -> None:
        del self.sides[side]
        self.dropped.add(reason, side)

    def finish(self) -> None:
        """Account for the audio that no table named, and refuse a corpus whose tables and audio do not meet."""
        for segment in sorted(self.segments - {side.segment for side in self.claims}):
            self.dropped.add("file that the lists in use do not name", segment)
        if not self.sides:
            reasons = "; ".join(f"{reason}: {names[0]}" for reason, names in self.dropped.items()) or "no audio"
            cure = f"give the folders of both its tables and its audio, or remove the entry `{self.name}`"
            raise SrekitError(f"{self.paths[0]}: no side is usable ({reasons}); {cure}")


class Evaluation(Discs):
    def __init__(self, locations: Locations, name: str) -> None:
        super().__init__(locations, name)
        self.sides: dict[str, list[Side]] = {}  # of each model and test
        self.labels: dict[str, dict[str, Any]] = {}  # the fields of their utterances
        self.enroll: DataDir = {}
        self.test: DataDir = {}
        self.trials: dict[str, TrialRows] = {}  # by their place in the lists folder, in NIST's order
        self.people: set[str | None] = set()  # every name that an evaluation speaker may have in training
        self.caveats: set[str] = set()  # how the trials fall short of those that NIST scores

    def define(self, name: str, sides: list[Side], **labels: Any) -> None:
        self.sides[name] = sides
        self.labels[name] = labels

    def _utterances(self, name: str) -> list[Utterance]:
        self.people.add(self.labels[name].get("person"))
        return [
            side.utterance(self.name, name, self.require(side.file), **self.labels[name]) for side in self.sides[name]
        ]

    def fill(self, trials: dict[str, TrialRows]) -> None:
        """Part of a condition would give figures that compare with nobody's, so missing audio is an error."""
        find = cache(self.find)
        skipped = {name for name, sides in self.sides.items() if self.locations.skip & {side.segment for side in sides}}
        for condition, listed in trials.items():
            rows = [row for row in listed if skipped.isdisjoint(row)]
            models = {row[0] for row in rows}
            tests = {row[1] for row in rows}
            if not any(find(self.sides[name][0].file) for name in tests):
                self.dropped.add("condition with no trials or no test audio", condition)
                continue
            if missing := {side.file for name in models | tests for side in self.sides[name] if not find(side.file)}:
                cure = f"add their disc to the entry `{self.name}`, or name them under `skip`"
                raise SrekitError(
                    f"{condition} needs {len(missing)} file(s) not found: {some(sorted(missing))}; {cure}"
                )
            for model, test, _ in filter(skipped.intersection, listed):
                self.dropped.add(f"trial with audio {SKIPPED}", f"{condition}:{model}:{test}")
                self.caveats.add("some trials skipped")
            self.trials[f"trials/{condition}"] = rows
            for model in sorted(models):  # a side that several share is one recording, with an utterance for each
                for side, utterance in zip(self.sides[model], self._utterances(model), strict=True):
                    self.enroll[utterance.id] = replace(utterance, recording=str(side))
            for test in sorted(tests):
                self.test[test] = replace(self._utterances(test)[0], id=test, recording=test)
        if not self.trials:
            cure = f"give the folders of its lists and of all its audio in the entry `{self.name}`"
            raise SrekitError(f"{self.paths[0]}: no condition has both trials and test audio; {cure}")
