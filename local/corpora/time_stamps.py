"""The ctm files of the SRE discs, gathered for one data directory."""

from collections.abc import Iterable, Iterator

from corpora.discs import Discs, segment_name
from srekit.data.datadir import Utterance
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm
from srekit.io.text import read_lines

SINGLE_SIDED = "sre04"  # a file holds one side, which its ctm calls 1 even where the key calls it B


def ctm_lines(discs: Discs, utterances: Iterable[Utterance]) -> Iterator[str]:
    """The lines for these recordings, under the file names and sides that reco2file_and_channel gives them."""
    wanted = {each.file: "AB"[each.side or 0] for each in utterances if each.corpus == discs.corpus}
    recordings = {segment_name(file.name) for file in discs.matching("*.sph")}
    paths, matched = discs.matching("*.ctm") if wanted else [], False
    for name in sorted({path.name.lower() for path in paths}):
        path, problems = discs.require(name), Problems()
        read_ctm(path, problems)
        problems.check()
        for _, line in read_lines(path):
            first, *rest = line.split()
            matched |= (segment := segment_name(first)) in recordings
            if (file := f"{discs.corpus}-{segment}") in wanted:
                channel = wanted[file] if discs.corpus == SINGLE_SIDED else rest[0]
                yield " ".join([file, channel, *rest[1:]])
    if paths and not matched:
        cure = "each line must start with the name of its audio file"
        raise SrekitError(f"{paths[0]}:1: no ctm line of {discs.corpus} names a recording; {cure}")
