"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0): fetching it, and cutting its chapters into takes."""

import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from download import download
from genders import read_genders
from simulated import RATE, Speaker, Take
from srekit.errors import SrekitError
from srekit.io.audio import read_duration
from srekit.run.convention import say

MIRROR = "https://www.openslr.org/resources/12"
CHECKSUMS = {
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
}
AUDIO_SUFFIXES = (".flac", ".opus", ".wav")
TAKE_SECONDS, MIN_TAKE_SECONDS = 20, 8


def fetch(root: Path, mirror: str) -> None:
    """Download and unpack the subsets that `root` lacks. The archives are kept there."""
    root.mkdir(parents=True, exist_ok=True)
    for subset, checksum in CHECKSUMS.items():
        if (root / subset).is_dir():
            continue
        say(f"fetching {subset}")
        archive = root / f"{subset}.tar.gz"
        download(f"{mirror.rstrip('/')}/{archive.name}", archive, checksum)
        with tempfile.TemporaryDirectory(dir=root, prefix=".unpacking") as scratch, tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 and later have it
            tar.extractall(scratch)
            unpacked = sorted(Path(scratch, "LibriSpeech").iterdir(), key=Path.is_dir)  # the subset itself goes last
            for path in unpacked:
                if not (root / path.name).exists():
                    path.rename(root / path.name)


def _cut_chapter(chapter: Path, most: int) -> list[list[str]]:
    """Runs of whole utterances, each of which stops on reaching TAKE_SECONDS."""
    takes, files, seconds = [], [], 0.0
    for path in sorted(path for path in chapter.glob("[!.]*") if path.suffix in AUDIO_SUFFIXES):
        files.append(str(path.absolute()))
        if (seconds := seconds + read_duration(files[-1], RATE)) >= TAKE_SECONDS:
            takes.append(files)
            files, seconds = [], 0
            if len(takes) == most:
                break
    return [*takes, files] if seconds >= MIN_TAKE_SECONDS else takes


def read_speakers(root: Path, subsets: Sequence[str], takes_a_chapter: int) -> list[Speaker]:
    """The subsets are patterns. A chapter stands for one session."""
    table = root / "SPEAKERS.TXT"
    if not table.is_file():
        raise SrekitError(f"{table}: no such file; give the folder that holds it and dev-clean/, or add --download")
    genders = read_genders(table, (), "speaker=1,gender=2")
    dropped = 0
    speakers: list[Speaker] = []
    for folder in sorted(folder for subset in subsets for folder in root.glob(f"{subset}/[0-9]*/")):
        if folder.name not in genders:
            raise SrekitError(f"{table}: has no line for the speaker in {folder}; copy it again")
        takes = [
            Take(f"{session}-{number}", folder.name, genders[folder.name], session, files)
            for chapter in sorted(folder.glob("[0-9]*/"))
            for session in [f"{folder.name}-{chapter.name}"]
            for number, files in enumerate(_cut_chapter(chapter, takes_a_chapter))
        ]
        if takes:
            speakers.append(takes)
        else:
            dropped += 1
    if not speakers:
        raise SrekitError(f"{root}: has no speech in {', '.join(subsets)}; add --download")
    say(f"  {', '.join(subsets)}: {len(speakers)} speakers; dropped {dropped} with under {MIN_TAKE_SECONDS} s")
    return speakers
