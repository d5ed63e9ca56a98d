# shellcheck shell=bash
# Sourced by each run.sh, with its arguments, after path.sh and cmd.sh. It sets $work, and defines `step`.
#
# `step 03_ubm.py features/train ubm/SUBSET` runs steps/03_ubm.py there and then, on those paths within $work. As JOB
# does for Kaldi's launchers, a word in capitals takes each value that the chosen systems need. The settings follow as
# --set options, and $work/log/run.log has every command in full.
#
# One Python runs all the steps, since starting it takes longer than many a step does.
# shellcheck disable=SC2154,SC2034  # run.sh sets $recipe and $cmd, and may read $work

export OPENBLAS_NUM_THREADS=1  # all parallel work is in jobs, so no step need start BLAS threads
# glibc is to keep freed arrays for the next batch, and to use huge pages. Page faults would take a fifth of the time.
export GLIBC_TUNABLES=glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x8000000:glibc.malloc.arena_max=1:glibc.malloc.hugetlb=1:${GLIBC_TUNABLES:-}
pipes=$(mktemp -d)  # macOS's bash has no coproc
mkfifo "$pipes/answers" "$pipes/lines"
python3 "$SREKIT_ROOT/utils/run_steps.py" "$recipe" "$cmd" "$@" 3>"$pipes/answers" <"$pipes/lines" &
runner=$!
exec 5<"$pipes/answers" 6>"$pipes/lines"
rm -r "$pipes"

# A signal to run.sh alone must reach the step, which cancels its jobs.
stop() {
  if kill "$runner" 2>/dev/null; then wait "$runner" || true; fi
  trap - "$1" EXIT
  kill -s "$1" $$
}

end_as_the_runner_did() {
  local status=0
  trap - EXIT
  wait "$runner" 2>/dev/null || status=$?
  if [ "$status" -eq 137 ]; then
    echo "error: a step was killed by SIGKILL (often for lack of memory: lower --nj or the model sizes); a rerun resumes" >&2
  elif [ "$status" -gt 128 ] && [ "$status" -ne 130 ] && [ "$status" -ne 141 ]; then
    echo "error: a step was killed by SIG$(kill -l "$status"); a rerun resumes" >&2
  fi
  exit "$status"
}

tell_runner() { (IFS=$'\t' && echo "$*" >&6) 2>/dev/null || true; }

step() {
  tell_runner "$@"
  read -r _ <&5 || end_as_the_runner_did
}

trap 'stop INT' INT
trap 'stop TERM' TERM
trap 'tell_runner; wait "$runner" 2>/dev/null || end_as_the_runner_did' EXIT
IFS= read -r work <&5 || end_as_the_runner_did
