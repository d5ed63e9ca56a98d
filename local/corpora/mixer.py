"""The speakers of LDC's Mixer collections, which all the SREs here draw on, under one name across the years."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from corpora.corpus import Corpus, Side
from corpora.discs import Discs
from corpora.tables import rows

SHARED_FILE_NAMES = ("sre05", "sre06")  # SRE'06 holds part of SRE'05, and a file name means one recording in both


def mixer_name(number: str) -> str:
    return f"mixer_{number}"


class SpeakerList:
    """OpenSLR 15's `speaker_list`."""

    def __init__(self, path: Path) -> None:
        self._years: dict[str, list[tuple[Side, str, str | None]]] = {}
        for _, (number, gender, year, segment, channel) in rows(path, "speaker gender? year segment side"):
            self._years.setdefault(f"sre{year}", []).append((Side.of(segment, channel), mixer_name(number), gender))

    def of(self, corpus: str) -> list[tuple[Side, str, str | None]]:
        """(side, speaker, gender)."""
        return self._years.get(corpus, [])

    def name_pins(self, pins: Mapping[Side, str]) -> dict[str, str]:
        """A key's speaker numbers need not be the list's. Each takes the name that most of its sides have here."""
        listed = [entry for corpus in SHARED_FILE_NAMES for entry in self.of(corpus)]
        votes = Counter((pins[side], speaker) for side, speaker, _ in listed if side in pins)
        return {pin: mixer_name(pin) for pin in pins.values()} | dict(pair for pair, _ in votes.most_common()[::-1])


def prepare_sre04(discs: Discs, speakers: SpeakerList) -> Corpus:
    """LDC2006S44, which is all telephone speech."""
    corpus = Corpus(discs)
    for side, speaker, gender in speakers.of(discs.corpus):
        corpus.add(side, speaker, gender)
    return corpus.finish()
