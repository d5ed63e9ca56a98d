"""What a prepare function returns: the sides of a training corpus, and an account of those that it dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from corpora.discs import Discs, segment_name
from srekit.data.datadir import Utterance
from srekit.errors import SrekitError
from srekit.frontend.channels import TELEPHONE
from srekit.io.ctm import SIDES

MICROPHONE = "mic"
SKIPPED = "named under `skip`"
TWO_SPEAKERS = "listed under two speakers"


class Side(NamedTuple):
    file: str  # as a list gives it, perhaps with folders
    channel: str  # a or b

    @classmethod
    def of(cls, segment: str, channel: str) -> "Side":
        return cls(f"{segment}.sph", channel)

    @classmethod
    def parse(cls, text: str) -> "Side":
        """From `file:side`."""
        return cls(text[:-2], text[-1])

    @property
    def segment(self) -> str:
        return segment_name(self.file)

    def __str__(self) -> str:
        return f"{self.segment}-{self.channel}"

    def utterance(self, corpus: str, speaker: str, audio: Path, **labels: Any) -> Utterance:
        """Ids start with the speaker, so that they sort as Kaldi wants. Only within a corpus are file names unique."""
        name, file = f"{speaker}-{corpus}-{self}", f"{corpus}-{self.segment}"
        return Utterance(name, speaker, name, str(audio), None, file, SIDES[self.channel], corpus=corpus, **labels)


class Dropped(dict[str, list[str]]):
    """Reason → what was left out for it."""

    def add(self, reason: str, name: object) -> None:
        self.setdefault(reason, []).append(str(name))


@dataclass
class Corpus:
    discs: Discs
    damaged: frozenset[str] = frozenset()  # segments that are known to be unusable
    sides: dict[Side, Utterance] = field(default_factory=dict)
    excerpts: set[Side] = field(default_factory=set)  # 10-second cuts of other sides
    calls: dict[Side, str] = field(default_factory=dict)  # where a table names the call that a side is from
    stereo: dict[Side, Side] = field(default_factory=dict)  # microphone → telephone
    models: dict[str, list[Side]] = field(default_factory=dict)
    trials: dict[str, list[tuple[str, Side]]] = field(default_factory=dict)  # by condition
    dropped: Dropped = field(default_factory=Dropped)
    _claims: dict[Side, str | None] = field(default_factory=dict)

    def add(
        self, side: Side, speaker: str | None, gender: str | None, source: str = TELEPHONE, call: str | None = None
    ) -> None:
        if side in self._claims:
            if self._claims[side] != speaker and side in self.sides:
                self.remove(side, TWO_SPEAKERS)
            return
        self._claims[side] = speaker
        if side.segment in self.discs.skip:
            self.dropped.add(SKIPPED, side)
        elif side.segment in self.damaged:
            self.dropped.add("known to be damaged", side)
        elif not (speaker and gender):
            self.dropped.add("speaker or gender unknown", side)
        elif audio := self.discs.find(side.file):
            name = self.discs.corpus
            session = f"{name}-{call or side.segment}"
            self.sides[side] = side.utterance(name, speaker, audio, gender=gender, source=source, session=session)
            if call:
                self.calls[side] = call
        else:
            self.dropped.add("audio not found", side)

    def remove(self, side: Side, reason: str) -> None:
        del self.sides[side]
        self.dropped.add(reason, side)

    def drop(self, reason: str, unwanted: Callable[[Side, Utterance], object]) -> None:
        for side in [side for side, utterance in self.sides.items() if unwanted(side, utterance)]:
            self.remove(side, reason)

    def finish(self) -> "Corpus":
        """Account for the audio that no table named, and refuse a corpus whose tables and audio do not meet."""
        listed = {side.segment for side in self._claims}
        for segment in sorted({segment_name(file.name) for file in self.discs.matching("*.sph")} - listed):
            self.dropped.add("file that the lists in use do not name", segment)
        if not self.sides:
            reasons = "; ".join(f"{reason}: {names[0]}" for reason, names in self.dropped.items()) or "no audio"
            cure = f"give the folders of both its tables and its audio, or remove the entry `{self.discs.corpus}`"
            raise SrekitError(f"{self.discs.paths[0]}: no side is usable ({reasons}); {cure}")
        return self
