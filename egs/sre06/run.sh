#!/usr/bin/env bash
# Kenny and Yin (2006), "The CRIM systems for the 2006 NIST speaker recognition evaluation".
# See README.md here, and `run.sh --help`.
# shellcheck disable=SC2154  # start_run.sh sets the variables
set -euo pipefail
recipe=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
. "$recipe/path.sh"
. "$recipe/cmd.sh"
. "$SREKIT_ROOT/utils/start_run.sh"

if "$demo"; then prepare make_demo.py --recipe sre06 "$corpus"; fi

begin_steps
. "$SREKIT_ROOT/utils/stages.sh"  # stages 0 to 10
step 11_results.py "$lists" "$work/scores" "$work"
end_steps
