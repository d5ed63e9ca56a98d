#!/usr/bin/env bash
# Install srekit outside the checkout, from a wheel and from a git URL, and run a tiny recipe in what it lays out.
# This takes the newest Python of conda-forge, and so the newest libraries. The other tests run on the usual python3.
set -euo pipefail
checkout=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE # modules are compiled once, and only those that are used

fail() {
  echo "error: $*" >&2
  exit 1
}
pip() { "$scratch/env/bin/python3" -m pip --disable-pip-version-check "$@"; }

# A repository of the working tree's files, with results and caches lying about.
mkdir source
(cd "$checkout" && git ls-files -z --cached --others --exclude-standard | tar -cf - --null -T -) | tar -xf - -C source
git -C source init --quiet
git -C source add --all
git -C source -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit --quiet -m snapshot
mkdir -p source/egs/sre10/exp/old source/egs/sre10/mine source/local/__pycache__
touch source/egs/sre10/{exp/old,mine}/{config.yaml,RESULTS.md} source/local/__pycache__/old.pyc

micromamba create --quiet --yes --prefix "$scratch/newest" --override-channels --channel conda-forge python >/dev/null
newest/bin/python3 -m venv env # never activated
pip wheel --quiet --no-deps --wheel-dir dist ./source
pip install --quiet --no-compile dist/srekit-*.whl
env/bin/srekit init "from wheel"
if pip show --files srekit | grep '^  ' | grep -Ev '^  (srekit/|srekit-[^/]*\.dist-info/|[./]*bin/srekit$)'; then
  fail "the wheel installs more than srekit"
fi
pip uninstall --quiet --yes srekit
if "from wheel/utils/score.py" --help 2>said || ! grep -q 'srekit init' said; then
  fail "a tree whose srekit is gone must say so"
fi
pip install --quiet --no-deps "git+file://$scratch/source"
env/bin/srekit init from-git
diff -r -x __pycache__ "from wheel" from-git || fail "the wheel and the git URL lay out different trees"
if env/bin/srekit init from-git 2>/dev/null; then fail "srekit init overwrote a folder"; fi

# The same files as git has, with the same executable bits.
git -C source ls-files docs egs local steps utils ':!steps/srekit' ':!utils/run_tests.sh' | sort >tracked
(cd from-git && find docs egs local steps utils -type f | sort) | diff tracked - || fail "the tree has the wrong files"
while read -r name; do
  if [ -x "source/$name" ]; then [ -x "from-git/$name" ]; else [ ! -x "from-git/$name" ]; fi ||
    fail "$name has the wrong executable bit"
done <tracked

rm -rf source
"from wheel/local/make_demo.py" --recipe sre10 --train-speakers 16 --eval-speakers 4 corpus
# Every other test recording becomes MP3, m4a or WebM.
env/bin/python3 - <<'END'
from itertools import cycle
from pathlib import Path

import av

scp = Path("corpus/test/wav.scp")
rows = [line.split() for line in scp.read_text().splitlines()]
for row, (suffix, codec) in zip(rows[::2], cycle([("mp3", "libmp3lame"), ("m4a", "aac"), ("webm", "libopus")])):
    with av.open(f"corpus/{row[1]}") as source, av.open(f"corpus/{row[1]}.{suffix}", "w") as target:
        track = target.add_stream(codec, 16000, layout="mono")
        for frame in [*source.decode(), None]:
            target.mux(track.encode(frame))
    row[1] += f".{suffix}"
scp.write_text("".join(f"{key} {path}\n" for key, path in rows))
END
"from wheel/egs/sre10/run.sh" --corpus corpus --work work --systems wccn-gi \
  --set ubm.components=8 --set ubm.iterations=1 --set extractor.dimension=5 --set extractor.iterations=1
from-git/steps/01_features.py corpus/enroll feats --set features.vad.drop_other_sounds=true # Silero VAD came too
if pip show --quiet torch 2>/dev/null; then fail "PyTorch was installed"; fi
from-git/utils/compare.py work --format csv >table.csv
grep -q 'pooled,wccn-gi.*SYNTHETIC' table.csv || fail "the run gave no results"
if [ -e "from wheel/.venv" ] || [ -e from-git/.venv ]; then fail "a .venv was built"; fi

# The decoders' own tests, on the installed copy.
pip install --quiet pytest hypothesis
cp -R "$checkout/tests" .
PYTHONPATH=tests env/bin/python3 -m pytest --quiet tests/io/test_audio.py tests/io/test_whole_audio.py
echo "The wheel and the git URL both work on $(env/bin/python3 --version)."
