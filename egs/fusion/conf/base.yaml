# The recipe's settings; docs/settings.md has all that there are. `auto` follows the amount of training data.
# README.md here says how these values were chosen.
recipe: fusion
run: []
seed: 0

features:
  mfcc: {sample_rate: auto, window_ms: 25, shift_ms: 10, filters: auto, low_hz: 20, cepstra: 20, log_energy: true}
  vad: {min_snr_db: 4, range_db: 50, hangover_frames: 10}
  normalise: warp
  normalise_frames: 300
  delta_order: 1
  delta_frames: 5
  min_speech_frames: 10
  use_ctm: true
  keep_cepstra: false

microphone: {conditions: []}      # no SPLICE path
calibration_trials: {by_source: true}
familiarity: {check: true}  # a calibrated model gives no ratio for audio unlike its calibration audio
ubm: {components: auto, init_frames_per_component: 800, init_batch_per_component: 200, init_iterations: 14,
      frames_per_component: 2000, iterations: 1}
statistics: {order: 1}            # so JFA keeps the UBM's variances, on half the disk
extractor: {dimension: auto, svd_passes: auto, iterations: auto, folds: 8}  # cross-fitting is one more iteration
jfa: {iterations: 2, diagonal_iterations: 2, diagonal_damping: 1000, diagonal_share: 0.25, final_iterations: 3}

backend:                          # any of these can be changed in a system's entry
  type: jfa                       # JFA for each gender; or gi, gd, gmix, fusion
  without_genders: pool           # on lists without genders, one model for everyone
  members: []                     # of a fusion
  calibration: [calibration1, calibration2]
  calibrate_durations: true
  calibrate_by_gender: false
  calibrate_conditions: true      # from simulated copies, across which any WCCN is normalised too
  share_extractors: true          # calibration sets use the same UBM and T,
  refit: true                     # and take JFA's subspaces from the whole set's
  score_norm: zt
  cohort_size: 200
  closest: 100
  # For JFA.
  speaker_factors: auto
  channel_factors: auto
  enrolment: joint
  uncertainty: auto
  splice: false
  lead_corpus: sre05
  lead_corpus_share: 0.5
  adapt: false
  # For i-vectors.
  normalise: []
  wccn_shrinkage: 0
  lda_dimension: 0
  scoring: plda
  speaker_rank: auto
  session_rank: auto
  iterations: 20
  plda_shrinkage: 0

systems:
  fusion: {type: fusion, members: [jfa, jfa-linear, ivector, plain-cosine], choose_members: true}
  jfa: {type: gi, scoring: jfa, speaker_factors: 0}
  jfa-linear: {type: gi, scoring: jfa, speaker_factors: 0, front_end: {scale: linear, normalise: mean}}
  ivector: {type: gi, scoring: plda-or-cosine, wccn_shrinkage: auto, plda_shrinkage: auto, score_norm: as, cohort_size: 1000}
  # Only on a network's embeddings, to show when the back end above does harm.
  plain-cosine: {input: outside, optional: true, type: gi, scoring: cosine, wccn: false, score_norm: none, calibrate_durations: false, calibrate_conditions: false}

results:
  conditions: []
  metrics: [eer, min_dcf06, act_dcf06, cllr, min_cllr]
