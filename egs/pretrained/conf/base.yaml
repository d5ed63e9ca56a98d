# The recipe's settings; docs/settings.md has all that there are. `auto` follows the audio, or the amount of training data.
# README.md here says how these values were chosen.
recipe: pretrained
run: []
seed: 0

network:
  name: Wespeaker/wespeaker-voxceleb-resnet34-LM  # as --network sets it: an ONNX file, or a name on Hugging Face
  family: auto                    # wespeaker or 3d-speaker, where neither the file nor its name on the hub says
  sample_rate: auto               # that it was trained at, where the file does not say
  window: auto                    # of its filter bank: hamming, povey, or auto for its family's
  piece_seconds: 60               # longer speech is embedded in pieces, and those are averaged
  provider: CPUExecutionProvider  # of onnxruntime
  precision: auto                 # int8 where a check on train/ shows that it agrees and is faster; or exact

features:                         # for JFA, and for finding the speech that the network hears
  mfcc: {sample_rate: auto, window_ms: 25, shift_ms: 10, filters: auto, low_hz: 20, cepstra: 20, log_energy: true}
  vad: {min_snr_db: 4, range_db: 50, hangover_frames: 10, drop_other_sounds: true}
  normalise: warp
  normalise_frames: 300
  delta_order: 1
  delta_frames: 5
  min_speech_frames: 10
  use_ctm: true
  keep_cepstra: false

calibration_trials: {by_source: true}
familiarity: {check: true}  # a calibrated model gives no ratio for audio unlike its calibration audio
ubm: {components: auto, init_frames_per_component: 800, init_batch_per_component: 200, init_iterations: 14,
      frames_per_component: 2000, iterations: 1}
statistics: {order: 1}            # so JFA keeps the UBM's variances, on half the disk
jfa: {iterations: 2, diagonal_iterations: 2, diagonal_damping: 1000, diagonal_share: 0.25, final_iterations: 3}

backend:                          # any of these can be changed in a system's entry
  type: gi
  scoring: cosine
  calibration: [calibration1, calibration2]
  calibrate_durations: true
  calibrate_by_gender: false
  calibrate_conditions: true      # from simulated copies, across which any WCCN is normalised too
  share_extractors: true          # calibration sets use the same UBM,
  refit: true                     # and take JFA's subspace from the whole set's
  wccn_shrinkage: 0.5
  speaker_factors: 0              # for JFA
  channel_factors: auto
  uncertainty: auto

systems:
  fusion:
    type: fusion
    members: [plain-cosine, as-cosine, gn-wccn-cosine, wccn-cosine, gsn-wccn-cosine, plda, jfa, jfa-linear]
    choose_members: true
  plain-cosine: {wccn: false, calibrate_durations: false, calibrate_conditions: false}
  as-cosine: {wccn: false, score_norm: as, cohort_size: 1000, closest: 200}
  wccn-cosine: {}
  gn-wccn-cosine: {normalise: [gender]}
  gsn-wccn-cosine: {normalise: [gender, source]}
  plda: {scoring: plda, wccn_shrinkage: auto, plda_shrinkage: auto}
  jfa: {scoring: jfa, score_norm: zt}
  jfa-linear: {scoring: jfa, score_norm: zt, front_end: {scale: linear, normalise: mean}}

results:
  conditions: []
  metrics: [eer, min_dcf06, act_dcf06, cllr, min_cllr]
