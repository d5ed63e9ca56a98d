#!/usr/bin/env bash
# Install the smallest LaTeX of Debian, where it is missing and can be installed. Without it one test of tables skips.
set -euo pipefail
if ! command -v pdflatex >/dev/null && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends texlive-latex-base >/dev/null
fi
