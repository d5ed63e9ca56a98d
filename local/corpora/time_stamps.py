"""The ctm files of the SRE discs, gathered for one data directory."""

from collections.abc import Iterable, Iterator

from corpora.discs import Discs, segment_name
from srekit.data.datadir import Utterance
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm
from srekit.io.text import read_lines


def ctm_lines(discs: Discs, utterances: Iterable[Utterance]) -> Iterator[str]:
    """The lines for these recordings, under the file names that reco2file_and_channel gives them."""
    wanted = {each.file for each in utterances if each.corpus == discs.corpus}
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
                yield " ".join([file, *rest])
    if paths and not matched:
        cure = "each line must start with the name of its audio file"
        raise SrekitError(f"{paths[0]}:1: no ctm line of {discs.corpus} names a recording; {cure}")
