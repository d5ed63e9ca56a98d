"""The LibriSpeech preparer, on a miniature tree, and its downloads, from a server on this machine."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

import librispeech
from download import download
from helpers import refusal, run
from simulated import SRE06_CONDITIONS
from srekit.data.datadir import by_speaker
from srekit.data.validate import read_valid_lists
from srekit.errors import SrekitError
from srekit.io.audio import write_audio
from srekit.io.trials import TARGET

PAYLOAD = bytes(range(256)) * 1000
MD5 = hashlib.md5(PAYLOAD).hexdigest()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state = SimpleNamespace(body=PAYLOAD, stop_at=None, ranges=True, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.headers["Range"])
            start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and state.ranges else 0
            self.send_response(416 if start >= len(state.body) else 206 if start else 200)
            self.send_header("Content-Length", len(state.body) - start)
            self.end_headers()
            self.wfile.write(state.body[start : state.stop_at])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        http.shutdown()


@pytest.mark.parametrize("ranges", [True, False], ids=["resumed", "restarted"])
def test_a_broken_download_is_finished_by_the_next_run(server, tmp_path, ranges):
    server.stop_at, server.ranges = 100_000, ranges
    with pytest.raises(SrekitError, match="run again to resume"):
        download(server.url, tmp_path / "a", MD5)
    assert not (tmp_path / "a").exists()
    server.stop_at = None
    download(server.url, tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == PAYLOAD
    assert server.asked == [None, "bytes=100000-"]


def test_a_download_that_lacked_only_its_name_is_kept(server, tmp_path):
    (tmp_path / "a.partial").write_bytes(PAYLOAD)
    download(server.url, tmp_path / "a", MD5)
    assert (tmp_path / "a").read_bytes() == PAYLOAD


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    with pytest.raises(SrekitError, match="MD5"):
        download(server.url, tmp_path / "a", "0" * 32)
    assert not list(tmp_path.iterdir())


def test_a_subset_is_fetched_and_unpacked_once(server, tmp_path, monkeypatch):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in ("SPEAKERS.TXT", "dev-clean/1/2/1-2-0000.flac"):
            tar.addfile(tarfile.TarInfo(f"LibriSpeech/{name}"))
    server.body = archive.getvalue()
    monkeypatch.setattr(librispeech, "CHECKSUMS", {"dev-clean": hashlib.md5(server.body).hexdigest()})
    for _ in range(2):
        librispeech.fetch(tmp_path, server.url)
    assert {path.name for path in tmp_path.iterdir()} == {"SPEAKERS.TXT", "dev-clean", "dev-clean.tar.gz"}
    assert (tmp_path / "dev-clean/1/2/1-2-0000.flac").exists()
    assert len(server.asked) == 1


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Noise in LibriSpeech's layout. The last speaker has enough for an 8conv4w model."""
    root, rng = tmp_path_factory.mktemp("LibriSpeech"), np.random.default_rng(0)
    shapes = {"dev-clean": [[1, 1]] * 3, "test-clean": [[1, 1], [4, 4, 1]]}
    lines = [";ID | SEX | SUBSET | MINUTES | NAME"]
    for subset, speakers in shapes.items():
        for chapters in speakers:
            lines.append(f"{(speaker := len(lines))} | F | {subset} | 1 | |a|name")
            for chapter, files in enumerate(chapters):
                for file in range(files):
                    path = root / f"{subset}/{speaker}/{chapter}/{speaker}-{chapter}-{file:04}.wav"
                    write_audio(path, rng.normal(0, 1000, 20 * 8000), 8000)
    (root / "SPEAKERS.TXT").write_text("\n".join(lines))
    return root


@pytest.mark.parametrize("recipe", ["sre06", "sre10"])
def test_every_condition_is_laid_out_with_roles_apart(tree, tmp_path, recipe):
    run("local/make_librispeech.py", "--recipe", recipe, tree, tmp_path / "lists")
    lists, trials = read_valid_lists(tmp_path / "lists")
    expected = SRE06_CONDITIONS if recipe == "sre06" else ["int-int", "int-tel", "int-mic", "tel-tel"]
    assert set(lists.conditions) == set(expected)
    assert "SIMULATED" in lists.description
    train = lists.parts["train"]
    assert set(by_speaker(train.values())) == {"1", "2", "3"}
    if recipe == "sre10":
        assert [{each.source for each in group} for group in by_speaker(train.values()).values()] == [
            {"tel"},
            {"mic"},
            {"tel"},
        ]
    else:
        assert {train[key].speaker for key in lists.stereo} == {"2"}
        assert {each.speaker for each in lists.role("subspace")} == {"1", "3"}
    enrolled = by_speaker(lists.parts["enroll"].values())
    for each in trials.values():
        for trial, label in enumerate(each.labels):
            model, test = each.name(trial).split()
            is_call = lists.parts["test"][test].speakers == 2  # of both evaluation speakers
            assert (label == TARGET) == (is_call or model[0] == test[0])
            assert lists.parts["test"][test].session not in {member.session for member in enrolled[model]}


def test_nothing_is_downloaded_unasked(tmp_path):
    assert "--download" in refusal("local/make_librispeech.py", "--recipe", "sre10", tmp_path, tmp_path / "lists")
