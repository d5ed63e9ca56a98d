"""Manifests, as spreadsheets and other toolkits write them."""

import gzip

import numpy as np
import pytest
import soundfile

from manifest import read_manifest
from own_corpus import Corpus
from srekit.data.datadir import parse_gender
from srekit.errors import SrekitError


@pytest.fixture
def manifest(tmp_path):
    for name in ("my calls/a,1.wav", "b.wav", "clips/c.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, np.random.default_rng(0).uniform(-0.5, 0.5, 8000), 8000)

    def read(content, name="list.csv", columns=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(tmp_path / name, columns)

    return read


SPELLINGS = {
    "csv": 'path,speaker,gender,side,start,end\n"my calls/a,1.wav",007,m,B,0.5,1.25\nb.wav,Zoë,,,,\n',
    "spreadsheet": "\ufeffEnd (s);START;Sex;Speaker ID;Channel;File Name\r\n"
    "1,250;0,5;Male;007;2;my calls\\a,1.wav\r\n;;;Zoë;;b.wav\r\n",
    "stray quote": "wav\tspk\tgender\tside\tstart\tend\ttext\n"
    'my calls/a,1.wav\t007\tM\tb\t.5\t1.25\t"Hi\n\nb.wav\t"Zoë"\n',
    "title": "My corpus\n\npath, speaker, gender, side, start, end,\n"
    '"my calls/a,1.wav", 007, m, B, "0,5", 1.25,\n,,,\nb.wav,Zoë',
    "cell of two lines": "path,text,speaker,label,sex,side,offset,duration\n"
    '"my calls/a,1.wav","Hi,\nyou",007,sad,m,B,0.5,0.75\n# no times\nb.wav,,Zoë,glad,,,,1\n',
    "JSON lines": '# calls\n{"audio_filepath": "my calls/a,1.wav", "offset": 0.5, "duration": 0.75, "label": "007", '
    '"gender": "m", "channel": 2}\n\n{"label": "Zoë", "audio_filepath": "b.wav", "offset": null, "duration": 1}\n',
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_one_manifest(manifest, tmp_path, text, pack):
    found = [
        (each.path, each.speaker, parse_gender(each.gender), each.side, each.span)
        for each in manifest(pack(text.encode()))[0]
    ]
    call = (tmp_path / "my calls/a,1.wav", "007", "m", 1, (0.5, 1.25))
    assert found == [call, (tmp_path / "b.wav", "Zoë", "", None, None)]


@pytest.mark.parametrize(
    ("text", "gender"),
    [("b.wav anna\n", ""), ("anna\tb.wav\n", ""), ("# calls\nanna,b.wav\n", ""), ("F|b.wav|anna\n", "f")],
)
def test_a_list_needs_no_header(manifest, tmp_path, text, gender):
    (entry,), ignored = manifest(text)
    assert (entry.path, entry.speaker, parse_gender(entry.gender), ignored) == (tmp_path / "b.wav", "anna", gender, [])


def test_common_voice_as_downloaded(manifest, tmp_path):
    rows = ['p\tc.wav\t"A line\tmale_masculine', "q\tc.wav\tB\tfemale_feminine", "r\tc.wav\tC\tdo_not_wish_to_say"]
    entries, ignored = manifest("\n".join(["client_id\tpath\tsentence\tgender", *rows]))
    assert [(each.path, parse_gender(each.gender)) for each in entries] == [
        (tmp_path / "clips/c.wav", g) for g in ("m", "f", "")
    ]
    assert ignored == ["sentence"]


def test_a_header_decides_the_delimiter_and_is_never_a_row(manifest, tmp_path):
    (tmp_path / "speaker").touch()
    assert manifest("path,speaker\nb.wav,anna\n")[0][0].speaker == "anna"
    entries, _ = manifest("path\tspeaker\tgender\nb.wav\tAnn Lee\nb.wav\tBob\tm\n")
    assert [each.speaker for each in entries] == ["Ann Lee", "Bob"]


def test_a_duration_alone_does_not_cut_the_file(manifest):
    (entry,), ignored = manifest("path,speaker,duration\nb.wav,anna,0.5\n")
    assert (entry.span, ignored) == (None, ["duration"])


def test_a_key_that_only_late_lines_have_is_read(manifest):
    line = '{"path": "b.wav", "speaker": "anna"%s}\n'
    assert manifest(line % "" * 300 + line % ', "offset": 0.25')[0][-1].span == (0.25, -1)


def test_an_option_names_the_columns(manifest):
    assert manifest("u1 anna b.wav\n", columns="speaker=2")[0][0].speaker == "anna"
    assert manifest("clip,talker\nb.wav,anna\n", columns="speaker=talker")[0][0].speaker == "anna"


def test_supervisions_without_audio_say_what_to_give(manifest):
    content = gzip.compress(b'{"id": "u", "recording_id": "r", "start": 0, "duration": 1, "speaker": "p"}\n')
    with pytest.raises(SrekitError, match=r"gzipped JSON lines in which no key names an audio file.*kaldi export"):
        manifest(content, "supervisions.jsonl.gz")


def test_a_path_that_names_two_files_is_refused_with_its_line(manifest, tmp_path, monkeypatch):
    (tmp_path / "clips/b.wav").write_text("another file")
    monkeypatch.chdir(tmp_path / "clips")
    with pytest.raises(SrekitError, match=r"csv:2: .*clips/b\.wav"):
        manifest("path,speaker\nb.wav,anna\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gone.wav,anna\n", "csv:1: gone.wav: no such file"),
        ("gone.wav,anna\nb.wav,bob\n", "csv:1: gone.wav: no such file"),
        ("u1 anna b.wav\n", "column 1 .* or column 2 .* could be the speaker; .* --columns speaker="),
        ("path,text\nb.wav,hello\n", "csv:1: text could be the speaker"),
        ("path,subject,label\nb.wav,anna,happy\n", "csv:1: subject or label could be the speaker; .* --columns"),
        ("path,label\nb.wav,happy\n", "csv:1: label could be the speaker"),
        ('{"audio_filepath": "b.wav", "actor": "anna", "label": "sad"}\n', "actor or label could be the speaker"),
        ("file,path,speaker\n", "csv:1: file or path could be the path"),
        ('{"path": "b.wav", "speaker": "anna"}\n{"path": \n', "csv:2: not a JSON object"),
        ('[\n  {"path": "b.wav", "speaker": "anna"}\n]\n', "csv:1: not a JSON object; put one whole object on each"),
        ("path,speaker\n", "holds no rows"),
        ("path,speaker\nb.wav,\n", "csv:2: no path or no speaker"),
        ("path,speaker\n\nmy calls/a,1.wav,anna\n", "csv:3: has more cells"),
        ("path,speaker\ntouch ran |,anna\n", "csv:2: touch ran .: no such file"),
        ('path,speaker\nb.wav,"anna\nb.wav,bob\n', "csv:2: .*close each quote"),
        ("path,speaker,start,end\nb.wav,anna,,1\n", "csv:2: has an end but no start"),
        ('path,speaker,start\nb.wav,anna,"1,500"\n', "csv:2: the time 1,500 is ambiguous"),
        ("path,speaker,start,end\nb.wav,anna,2,1\n", "csv:2: it runs from 2 to 1"),
        ("path,speaker,side\nb.wav,anna,0\n", "csv:2: the side is '0'"),
        ("path,speaker,gender\nb.wav,anna,1\n", "csv:2: the gender is '1'"),
        ("path,speaker,start,end\nb.wav,anna,0,8000\n", "csv:2: .*ends earlier, at 1.00 s"),
        ("path,speaker\nb.wav,anna\nb.wav,Anna\n", "csv:3: speakers 'anna' and 'Anna' may be one person"),
        ("path,speaker,gender\nb.wav,anna,f\nb.wav,anna,m\n", "csv:3: anna is both m and f"),
        ("path,speaker,source\nb.wav,anna,tel\nb.wav,bob,\n", "csv:3: no source"),
    ],
)
def test_faulty_manifests_name_line_and_cause(manifest, tmp_path, text, said):
    with pytest.raises(SrekitError, match=said):
        Corpus(tmp_path / "list.csv", 8000).fill(manifest(text)[0], {})
