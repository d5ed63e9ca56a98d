#!/usr/bin/env bash
# Run the tests. Arguments go to pytest, such as: utils/run_tests.sh tests/maths -k plda
set -euo pipefail
CDPATH='' cd -- "$(dirname -- "$0")/.."
python3 utils/use_venv.py test
exec .venv/bin/python3 -m pytest -n auto --dist loadfile "$@"  # a file's tests share their recipe runs
