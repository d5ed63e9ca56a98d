#!/usr/bin/env bash
# Install the peers, time them and srekit side by side, and print the ratios. See docs/performance.md, and --help.
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
python3 "$root/utils/use_venv.py" test
if [ -z "${KALDI:-}" ]; then "$root/tests/install_kaldi.sh"; fi
export ORT_DISABLE_TELEMETRY=1  # the peers import onnxruntime themselves
PYTHONPATH="$root/steps:$root/local:$root/tests" exec "$root/.venv/bin/python3" "$root/tests/bench/bench.py" "$@"
