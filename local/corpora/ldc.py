"""Switchboard, Fisher and SRE'06's microphone development data, which only train."""

from corpora.corpus import Corpus, Side
from corpora.tables import rows
from srekit.data.splits import TELEPHONE
from srekit.errors import SrekitError
from srekit.io.audio import read_duration

FISHER_CALLS = "call,_,_,_,_,speaker?,gender.dialect?,_,_,_,speaker?,gender.dialect?,_,_,_"
LENGTH_TOLERANCE = 0.5  # seconds, between the recordings of a stereo pair


def read_switchboard2(corpus: Corpus) -> None:
    """Read phase 1, 2 or 3. Nothing that we saw ties one release's speaker numbers to another's."""
    genders = dict(row[1:] for row in rows(corpus.require("spkrinfo.tbl"), "speaker,gender?,..."))
    for _, call, pin, channel in rows(corpus.require("callinfo.tbl"), "call,_,speaker?,side,..."):
        corpus.add(Side(f"sw_{call}.sph", channel), pin and f"{corpus.name}_{pin}", genders.get(pin))


def read_cellular(corpus: Corpus) -> None:
    for _, call, *fields in rows(corpus.require("swb_callstats.tbl"), "call,speaker?,speaker?,gender?,gender?,..."):
        for channel, pin, gender in zip("ab", fields[:2], fields[2:], strict=True):
            corpus.add(Side(f"sw_{call}.sph", channel), pin and f"{corpus.name}_{pin}", gender)


def read_fisher_part1(corpus: Corpus, table: str = "fe_03_p1_calldata.tbl") -> None:
    """Callers lent their PINs to others, so a PIN that is heard in both genders stands for two speakers."""
    for _, call, *fields in rows(corpus.require(table), FISHER_CALLS):
        for channel, pin, gender in zip("ab", fields[::2], fields[1::2], strict=True):
            corpus.add(Side(f"fe_03_{int(call):05}.sph", channel), pin and f"fisher_{pin}{gender}", gender)


def read_fisher(corpus: Corpus) -> None:
    read_fisher_part1(corpus)
    if corpus.find(table := "fe_03_p2_calldata.tbl"):
        read_fisher_part1(corpus, table)
    else:
        corpus.dropped.add("part whose call table was not found", table)


def read_microphones(corpus: Corpus) -> None:
    """We found no account of the layout, so the user lists each recording with its time-aligned telephone side."""
    table = corpus.require("stereo_pairs.txt")
    files: dict[str, str] = {}
    for number, pin, gender, microphone, *listed in rows(table, "speaker gender microphone file:side file:side"):
        side, twin = map(Side.parse, listed)
        if microphone == TELEPHONE or side == twin or corpus.stereo.keys() & {side, twin}:
            cure = f"give each microphone recording once, before its telephone side, and name no microphone {TELEPHONE}"
            raise SrekitError(f"{table}:{number}: is not a new pair of microphone and telephone; {cure}")
        corpus.stereo[side] = twin
        seconds = []
        for own, source in ((side, microphone), (twin, TELEPHONE)):
            if files.setdefault(own.segment, own.file) != own.file:
                raise SrekitError(f"{table}:{number}: {own.file} and {files[own.segment]} share a name; rename one")
            corpus.add(own, f"mixer_{pin}", gender, source, twin.segment)
            if kept := corpus.sides.get(own):
                seconds.append(read_duration(kept.audio, 0, kept.side))
        if seconds and abs(seconds[0] - seconds[-1]) > LENGTH_TOLERANCE:
            fault = f"{side.file} lasts {seconds[0]:.1f} s and {twin.file} {seconds[1]:.1f} s"
            raise SrekitError(f"{table}:{number}: {fault}; pair recordings that start and end together")
