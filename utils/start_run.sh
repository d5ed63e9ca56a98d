# shellcheck shell=bash
# Sourced by each run.sh, with its arguments, after path.sh and cmd.sh.
# Sets $corpus, $work, $demo and $settings, locks the work folder, and defines `step`, `prepare` and their helpers.
# shellcheck disable=SC2154  # the variables come from run_options.py

export OPENBLAS_NUM_THREADS=1  # all parallel work is in jobs, so no step need start BLAS threads

options=$(python3 "$SREKIT_ROOT/utils/run_options.py" "$recipe" "$cmd" "$@")
eval "$options"

exec 9>>"$work/.lock"
"$python" "$SREKIT_ROOT/utils/lock_work.py" 9 "$work"

# A signal to run.sh alone must reach the step, which cancels its jobs. Bash acts on one at once only in `wait`.
child=
stop() {
  if [ -n "$child" ] && kill "$child" 2>/dev/null; then wait "$child" || true; fi
  trap - "$1"
  kill -s "$1" $$
}
trap 'stop INT' INT
trap 'stop TERM' TERM

# run_script WHAT SCRIPT ARGUMENTS...
run_script() {
  local status=0
  "$python" "$SREKIT_ROOT/$2" "${@:3}" &
  child=$!
  wait "$child" 2>/dev/null || status=$?
  child=
  if [ "$status" -eq 137 ]; then
    echo "error: $1 was killed by SIGKILL (often for lack of memory: lower --nj or the model sizes); a rerun resumes" >&2
  elif [ "$status" -gt 128 ] && [ "$status" -ne 130 ] && [ "$status" -ne 141 ]; then
    echo "error: $1 was killed by SIG$(kill -l "$status"); a rerun resumes" >&2
  fi
  return "$status"
}

# The steps between `begin_steps` and `end_steps` are gathered, and then run in order by one Python.
gathering=false
gathered=()
begin_steps() { gathering=true; }
end_steps() {
  if [ "${#gathered[@]}" -gt 0 ]; then run_script "the last step above" utils/run_steps.py "${gathered[@]}"; fi
  gathering=false
  gathered=()
}

# step NN_name.py ARGUMENTS...: run a step of stage NN, within --stop-stage, and forced from --stage on.
step() {
  local script=$1 stage=$((10#${1%%_*}))
  shift
  if [ "$stage" -gt "$stop_stage" ]; then return; fi
  if [ "$stage" -ge "$first_forced" ]; then set -- --force "$@"; fi
  gathered+=(-- "$SREKIT_ROOT/steps/$script" "${jobs[@]}" "$@")
  "$gathering" || end_steps
}

# prepare name.py ARGUMENTS...: run a corpus preparer from local/.
prepare() {
  echo "corpus: $1" >&2
  run_script "local/$1" "local/$1" "${jobs[@]}" "${@:2}"
}
