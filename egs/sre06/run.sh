#!/usr/bin/env bash
# Kenny and Yin (2006), "The CRIM systems for the 2006 NIST speaker recognition evaluation".
# See README.md here, and `run.sh --help`. The paths are within the work folder, and utils/start_run.sh explains `step`.
set -euo pipefail
recipe=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
. "$recipe/path.sh"
. "$recipe/cmd.sh"
. "$SREKIT_ROOT/utils/start_run.sh"

step make_demo.py --recipe sre06 corpus  # only without --corpus
step 00_lists.py CORPUS lists
step 00_subset.py lists subsets/SUBSET   # each gender, and the same without each calibration set's speakers

# §2: warped cepstra of the speech frames, and SPLICE from the auxiliary microphones to the telephone.
step 01_features.py lists/PART features/PART
step 01_duplicates.py CORPUS features duplicates
step 02_protocol.py lists protocol/SET   # the evaluation, and the calibration sets of §4
step 02_splice.py lists/train features/train splice/SUBSET/models
step 02_map.py features/PART splice/SUBSET/models splice/SUBSET/PART

# §2: a UBM for each gender, and statistics under it.
step 03_ubm.py features/train ubm/SUBSET
step 04_statistics.py features/PART ubm/SUBSET statistics/SUBSET/PART
step 04_statistics.py splice/SUBSET/PART ubm/SUBSET statistics/SUBSET/PART-spliced

# §3: joint factor analysis. For microphones, u and Σ are then trained again.
step 07_backend.py lists/train statistics/SUBSET/train backend/SYSTEM/SUBSET

# §3.1, §3.2 and §4: cohorts, enrolment, and z- or zt-normed likelihoods.
step 07_cohort.py lists/train statistics/SUBSET/PART backend/SYSTEM/SUBSET enrolment/SYSTEM/cohort/SUBSET
step 07_enrol.py protocol/SET statistics/SUBSET/PART backend/SYSTEM/SUBSET enrolment/SYSTEM/SET
step 08_scores.py protocol/SET/TRIALS enrolment/SYSTEM/SET statistics/SUBSET/PART backend/SYSTEM/SUBSET raw/SYSTEM/SET

# §3.1 and §5: unsupervised adaptation.
step 09_adapt.py protocol/SET/TRIALS enrolment/SYSTEM/SET statistics/SUBSET/PART backend/SYSTEM/SUBSET raw/SYSTEM/SET \
  adapted/SYSTEM/SET

# §4: calibration, and hard decisions.
step 10_calibrate.py calibration/SYSTEM
step 10_model.py models/SYSTEM
step 10_apply.py lists/trials models/SYSTEM scores/SYSTEM
step 10_decide.py lists/trials scores/SYSTEM decisions/SYSTEM
step 10_domain.py models/SYSTEM familiarity/SYSTEM  # beyond the paper

step 11_results.py . .
