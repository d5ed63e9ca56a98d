#!/usr/bin/env bash
# Remakes version2/: work folders, exported models and saved speakers of format version 2, trained on tiny_corpus.py,
# and the scores that they gave. Usage: make_version2.sh CHECKOUT, a checkout of commit 9777c80.
# The python3 on PATH must have that checkout installed, with its extra [test].
set -euo pipefail
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
release=$(CDPATH='' cd -- "${1:?give a checkout of 9777c80}" && pwd)
if [[ $(git -C "$release" rev-parse HEAD) != 9777c80* ]]; then
  echo "error: $release is not a checkout of 9777c80" >&2
  exit 1
fi
export PYTHONPATH=$release/steps ORT_DISABLE_TELEMETRY=1

scratch=/tmp/srekit-version2  # work folders record this path, so it names no user
mkdir "$scratch"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# train NAME RECIPE CORPUS KEY=VALUE...
train() {
  local name=$1 recipe=$2 corpus=$3
  shift 3
  "$release/egs/$recipe/run.sh" --corpus "$corpus" --work "$name" --nj 1 "${@/#/--set=}"
  printf '%s\n' "$@" >"$name.settings"
}

# pack NAME FILE...
pack() {
  tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime=@1600000000 \
    --exclude=log --exclude=report.html --exclude=figure1.png "${@:2}" |
    xz --lzma2=preset=9e,dict=8MiB >"$here/version2/$1.tar.xz"
}

features=(
  features.mfcc.cepstra=4 features.mfcc.filters=12 features.mfcc.window_ms=50 features.mfcc.shift_ms=50
  features.delta_order=0 features.vad.hangover_frames=0 features.min_speech_frames=5
)
ubm=(ubm.components=4 ubm.iterations=1)
extractor=(extractor.dimension=6 extractor.iterations=3)
jfa=(backend.speaker_factors=3 backend.channel_factors=2 backend.cohort_size=12 backend.closest=8)

for kind in audio stereo embeddings; do python3 "$here/tiny_corpus.py" "$kind" "$kind"; done
python3 "$release/tests/tiny_network.py" network.onnx
train sre10 sre10 audio "${features[@]}" "${ubm[@]}" "${extractor[@]}"
train sre10-embeddings sre10 embeddings backend.iterations=10
train sre06 sre06 stereo "${features[@]}" "${ubm[@]}" "${jfa[@]}" microphone.components=2 \
  systems.crim3.cohort_size=10 systems.crim3-adapt.cohort_size=10
train fusion fusion audio "${features[@]}" "${ubm[@]}" "${extractor[@]}" "${jfa[@]}" systems.ivector.cohort_size=20
train pretrained pretrained audio "${features[@]}" "${ubm[@]}" "${jfa[@]}" "network.name=$scratch/network.onnx"

mkdir models
"$release/utils/export_model.py" fusion models/fusion.npz
"$release/utils/export_model.py" sre06 models/crim1.npz --system crim1
"$release/utils/export_model.py" sre06 models/crim3.npz --system crim3
"$release/utils/export_model.py" sre10 models/gmix.npz --system sn-wccn-gmix
"$release/utils/export_model.py" sre10 models/gd.npz --system wccn-gd
"$release/utils/export_model.py" sre10-embeddings models/embeddings.npz --system gsn-wccn-gi
"$release/utils/export_model.py" pretrained models/pretrained.npz
python3 "$here/version2_pairs.py" users users
"$release/utils/adapt.py" models/fusion.npz users models/adapted.npz
"$release/egs/fusion/run.sh" --model models/fusion.npz --corpus audio --work applied --nj 1

python3 "$here/version2_pairs.py" record . >"$here/version2/scores.json"
mkdir kaldi
"$release/utils/export_kaldi.py" sre10 kaldi/sre10 --system sn-wccn-gmix
"$release/utils/export_kaldi.py" sre10-embeddings kaldi/sre10-embeddings --system gsn-wccn-gi
for name in sre06 fusion pretrained; do "$release/utils/export_kaldi.py" "$name" "kaldi/$name"; done

for name in sre10 sre10-embeddings sre06 fusion pretrained; do pack "$name" "$name" "$name.settings"; done
pack applied applied
pack files models speakers kaldi network.onnx
