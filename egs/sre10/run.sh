#!/usr/bin/env bash
# McLaren and van Leeuwen (2012), "Gender-independent speaker recognition using source normalisation".
# See README.md here, and `run.sh --help`. The paths are within the work folder, and utils/start_run.sh explains `step`.
set -euo pipefail
recipe=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
. "$recipe/path.sh"
. "$recipe/cmd.sh"
. "$SREKIT_ROOT/utils/start_run.sh"

step make_demo.py --recipe sre10 corpus  # only without --corpus
step 00_lists.py CORPUS lists
step 00_subset.py lists subsets/SUBSET   # all the training speakers, and for GD each gender

# §5: warped cepstra of the speech frames, a UBM, and statistics under it.
step 01_features.py lists/PART features/PART
step 01_duplicates.py CORPUS features duplicates
step 02_protocol.py lists protocol/SET
step 03_ubm.py features/train ubm/SUBSET
step 04_statistics.py features/PART ubm/SUBSET statistics/SUBSET/PART

# §2.1: the total variability subspace, and i-vectors.
step 05_extractor.py statistics/SUBSET/train extractor/SUBSET
step 06_ivectors.py statistics/SUBSET/PART extractor/SUBSET ivectors/SUBSET/PART

# §2.2, §2.3 and §4: WCCN, plain or normalised by source and gender, then length normalisation and PLDA.
step 07_backend.py lists/train ivectors/SUBSET/train backend/SYSTEM/SUBSET

# §3: scores that are gender-independent, gender-dependent, or mixed by the gender classifier of §3.3.
step 07_enrol.py protocol/SET ivectors/SUBSET/enroll backend/SYSTEM/SUBSET enrolment/SYSTEM/SET
step 08_scores.py protocol/SET/trials enrolment/SYSTEM/SET ivectors/SUBSET/test backend/SYSTEM/SUBSET raw/SYSTEM/SET
step 08_classify.py lists/PART ivectors/pooled/PART backend/SYSTEM/pooled genders/SYSTEM/PART

# Figure 1 and Table 1.
step 10_model.py models/SYSTEM
step 10_apply.py lists/trials models/SYSTEM scores/SYSTEM
step 11_figure.py lists .
step 11_results.py . .
