#!/usr/bin/env bash
# The papers' methods on a pretrained speaker network. See README.md here, and `run.sh --help`.
# shellcheck disable=SC2154  # start_run.sh sets the variables
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
. "$recipe/path.sh"
. "$recipe/cmd.sh"
. "$SREKIT_ROOT/utils/start_run.sh"

if "$demo"; then prepare make_demo.py --recipe sre10 "$corpus"; fi

begin_steps
. "$SREKIT_ROOT/utils/stages.sh"  # stages 0 to 10
step 11_results.py "$lists" "$work/scores" "$work"
end_steps
