#!/usr/bin/env bash
# Remakes version1/*.tar.xz: finished work folders of format version 1, trained on tiny_corpus.py.
# Usage: make_version1.sh CHECKOUT, a checkout of commit bd594bf. The python3 on PATH must have srekit installed.
set -euo pipefail
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
release=$(CDPATH='' cd -- "${1:?give a checkout of bd594bf}" && pwd)
if [[ $(git -C "$release" rev-parse HEAD) != bd594bf* ]]; then
  echo "error: $release is not a checkout of bd594bf" >&2
  exit 1
fi

scratch=/tmp/srekit-version1  # work folders record this path, so it names no user
mkdir "$scratch"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# pack NAME RECIPE CORPUS KEY=VALUE...
pack() {
  local name=$1 recipe=$2 corpus=$3
  shift 3
  "$release/egs/$recipe/run.sh" --corpus "$corpus" --work "$name" --nj 1 "${@/#/--set=}"
  printf '%s\n' "$@" >"$name.settings"
  tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=@1600000000 \
    --exclude=log --exclude=report.html --exclude=figure1.png "$name" "$name.settings" |
    xz --lzma2=preset=9e,dict=8MiB >"$here/version1/$name.tar.xz"
}

features=(
  features.mfcc.cepstra=4 features.mfcc.filters=12 features.mfcc.window_ms=50 features.mfcc.shift_ms=50
  features.delta_order=0 features.vad.hangover_frames=0 features.min_speech_frames=5
)
ubm=(ubm.components=4 ubm.iterations=1)
extractor=(extractor.dimension=6 extractor.iterations=3)
jfa=(backend.speaker_factors=3 backend.channel_factors=2 backend.cohort_size=12 backend.closest=8)

for kind in audio stereo embeddings; do python3 "$here/tiny_corpus.py" "$kind" "$kind"; done
pack sre10 sre10 audio "${features[@]}" "${ubm[@]}" "${extractor[@]}"
pack sre10-embeddings sre10 embeddings backend.iterations=10
pack sre06 sre06 stereo "${features[@]}" "${ubm[@]}" "${jfa[@]}" microphone.components=2 \
  systems.crim3.cohort_size=10 systems.crim3-adapt.cohort_size=10
pack fusion fusion audio "${features[@]}" "${ubm[@]}" "${extractor[@]}" "${jfa[@]}" systems.ivector.cohort_size=20
