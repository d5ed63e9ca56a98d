#!/usr/bin/env bash
# --network by name, on Hugging Face itself. The model is a text encoder, so it must arrive whole and then be refused.
set -euo pipefail
CDPATH='' cd -- "$(dirname -- "$0")/.."
python3 utils/use_venv.py test
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
.venv/bin/python3 tests/released/tiny_corpus.py audio "$scratch/lists"
name=Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx
if HF_HOME=$scratch/hub egs/pretrained/run.sh --corpus "$scratch/lists" --work "$scratch/work" --network "$name" 2>"$scratch/log"; then
  echo "error: $name was taken for a speaker network" >&2
  exit 1
fi
grep "$name: is not a speaker network" "$scratch/log" || { cat "$scratch/log" >&2; exit 1; }
