"""SRE'06's auxiliary microphone development data. We found no account of its layout, so the user lists the pairs."""

from functools import cache

from corpora.corpus import Corpus, Side
from corpora.discs import Discs
from corpora.mixer import mixer_name
from corpora.tables import rows
from srekit.data.datadir import Utterance
from srekit.data.validate import DEFAULT_RATE
from srekit.errors import SrekitError
from srekit.frontend.channels import TELEPHONE
from srekit.io.audio import read_duration

LENGTH_TOLERANCE = 0.5  # seconds


@cache
def _seconds(utterance: Utterance) -> float:
    return read_duration(utterance.audio, DEFAULT_RATE, utterance.side)


def prepare_microphones(discs: Discs) -> Corpus:
    """A line of stereo_pairs.txt gives a microphone recording, and then the time-aligned telephone side."""
    corpus, table = Corpus(discs), discs.require("stereo_pairs.txt")
    files: dict[str, str] = {}
    for number, (pin, gender, microphone, *listed) in rows(table, "speaker gender microphone file:side file:side"):
        side, twin = map(Side.parse, listed)
        if microphone == TELEPHONE or side == twin or side in corpus.stereo or twin in corpus.stereo:
            cure = f"give each microphone recording once, before its telephone side, and name no microphone {TELEPHONE}"
            raise SrekitError(f"{table}:{number}: is not a new pair of microphone and telephone; {cure}")
        for each, source in ((side, microphone), (twin, TELEPHONE)):
            if files.setdefault(each.segment, each.file) != each.file:
                raise SrekitError(f"{table}:{number}: {each.file} and {files[each.segment]} share a name; rename one")
            corpus.add(each, mixer_name(pin), gender, source, twin.segment)
        corpus.stereo[side] = twin
        if side in corpus.sides and twin in corpus.sides:
            ours, theirs = _seconds(corpus.sides[side]), _seconds(corpus.sides[twin])
            if abs(ours - theirs) > LENGTH_TOLERANCE:
                fault = f"{side.file} lasts {ours:.1f} s and {twin.file} {theirs:.1f} s"
                raise SrekitError(f"{table}:{number}: {fault}; pair recordings that start and end together")
    return corpus.finish()
