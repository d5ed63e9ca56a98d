# shellcheck shell=bash
# The one pipeline, from lists to scores, sourced by each run.sh. The recipe's settings choose the parts, and a step
# that no chosen system needs does nothing. "Kenny" is the paper of egs/sre06, and "McLaren" that of egs/sre10.
# shellcheck disable=SC2154  # start_run.sh sets the variables
lists=$work/lists

step 00_lists.py "${settings[@]}" "$corpus" "$work"

if ! "$trains"; then  # --model
  step 10_apply.py "$lists" "$work/scores"
  step 10_decide.py "$lists" "$work/scores" "$work/decisions"
  return
fi

step 01_network.py "$lists" "$work/network"  # first, since it may have to be downloaded

# Warped cepstra, SPLICE for auxiliary microphones, and statistics under each UBM (Kenny §2, McLaren §5).
step 01_features.py "$lists" "$work/features"
step 02_splice.py "$lists" "$work/features" "$work/splice"
step 03_ubm.py "$lists" "$work/features" "$work/ubm"
step 04_protocol.py "$lists" "$work/features" "$work/protocol"
step 04_statistics.py "$lists" "$work/features" "$work/ubm" "$work/statistics"

# The total variability subspace, and i-vectors (McLaren §2.1). Or the embeddings of a network, or of the lists.
step 05_extractor.py "$lists" "$work/statistics" "$work/extractor"
step 06_ivectors.py "$lists" "$work/statistics" "$work/extractor" "$work/ivectors"

# Back ends: WCCN and PLDA as GI, Gmix or GD (McLaren §2.2 to §4), or factor analysis (Kenny §3).
step 07_backend.py "$lists" "$work/ivectors" "$work/backend"
step 07_enrol.py "$lists" "$work/protocol" "$work/backend" "$work/enrolment"
step 08_scores.py "$lists" "$work/protocol" "$work/backend" "$work/enrolment" "$work/raw"

# Score normalisation, unsupervised adaptation, calibration or fusion, and hard decisions (Kenny §4).
step 09_normalise.py "$lists" "$work/protocol" "$work/enrolment" "$work/raw" "$work/normalised"
step 09_adapt.py "$lists" "$work/statistics" "$work/protocol" "$work/backend" "$work/enrolment" "$work/normalised" \
  "$work/adapted"
step 10_calibrate.py "$lists" "$work/protocol" "$work/normalised" "$work/scores"
step 10_decide.py "$lists" "$work/scores" "$work/decisions"

# What the calibration audio is like, so that the trained model gives no ratio for other audio.
step 10_familiarity.py "$lists" "$work/scores" "$work/familiarity"
