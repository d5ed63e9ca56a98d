#!/usr/bin/env bash
# The methods of sre06 ("Kenny") and sre10 ("McLaren") on a pretrained speaker network.
# See README.md here, and `run.sh --help`. The paths are within the work folder, and utils/start_run.sh explains `step`.
set -euo pipefail
recipe=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
. "$recipe/path.sh"
. "$recipe/cmd.sh"
. "$SREKIT_ROOT/utils/start_run.sh"

step make_demo.py --recipe sre10 corpus  # only without --corpus
step 00_lists.py CORPUS lists
step 00_subset.py lists subsets/SUBSET   # all the training speakers, and those without each calibration set's
step 01_network.py NETWORK network/pooled  # in int8, if that agrees with the exact network and is faster

# Mel and linear cepstra of the same speech frames, with a UBM and statistics for each (Kenny, §2).
step 01_features.py lists/PART features/PART
step 01_copies.py lists copies           # short and degraded, of some calibration audio; then as one more PART
step 01_features.py copies features/PART
step 01_duplicates.py CORPUS features duplicates
step 02_protocol.py lists protocol/SET   # the evaluation, and two calibration sets
step 03_ubm.py features/PART ubm/SUBSET
step 04_statistics.py features/PART ubm/SUBSET statistics/SUBSET/PART

# The network's embeddings of those frames.
step 06_embeddings.py DATA embeddings/pooled/PART

# Source-normalised WCCN with cosine scoring or PLDA (McLaren, §2.2 to §4), and JFA (Kenny, §3).
step 07_backend.py lists/train embeddings/pooled/train backend/SYSTEM/SUBSET
step 07_backend.py lists/train statistics/SUBSET/train backend/SYSTEM/SUBSET
step 07_sources.py copies VECTORS backend/SYSTEM/SUBSET

# Their scores, which for JFA are zt-normed (Kenny, §4).
step 07_cohort.py lists/train VECTORS backend/SYSTEM/SUBSET enrolment/SYSTEM/cohort/SUBSET
step 07_enrol.py PROTOCOL VECTORS backend/SYSTEM/SUBSET enrolment/SYSTEM/SET
step 08_scores.py PROTOCOL/trials enrolment/SYSTEM/SET VECTORS backend/SYSTEM/SUBSET raw/SYSTEM/SET

# Logistic regression fuses the members into log-likelihood ratios (Kenny, §4).
# The scores of the copies then teach each system what the conditions do to a ratio.
step 10_calibrate.py calibration/SYSTEM
step 10_conditions.py calibration/SYSTEM copies conditions/SYSTEM
step 10_model.py models/SYSTEM
step 10_apply.py lists/trials models/SYSTEM scores/SYSTEM
step 10_decide.py lists/trials scores/SYSTEM decisions/SYSTEM
step 10_domain.py models/SYSTEM familiarity/SYSTEM

step 11_results.py . .
