# shellcheck shell=bash
# Where srekit is. Add to PATH here any program that your wav.scp pipes call.
SREKIT_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
export SREKIT_ROOT
export PATH="$PATH:$SREKIT_ROOT/utils"
# After `srekit init`, the Python that srekit is installed in comes first.
if [ -f "$SREKIT_ROOT/.origin" ]; then PATH=$(dirname -- "$(head -n 1 "$SREKIT_ROOT/.origin")"):$PATH; fi
