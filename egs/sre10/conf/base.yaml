# The recipe's settings; docs/settings.md has all that there are. `auto` follows the amount of training data.
recipe: sre10
run: []                           # the systems to run, as --systems sets them; none means all
seed: 0

features:
  mfcc:
    sample_rate: auto             # 16000 if all the audio is wide-band, or else 8000; higher rates are resampled
    window_ms: 25
    shift_ms: 10
    filters: auto                 # 32, or 40 for a wide band
    low_hz: 20                    # high_hz follows the rate, unless it is set: 3900 at 8 kHz
    cepstra: 20
    log_energy: false             # the first cepstrum is C0
  vad:
    min_snr_db: 4                 # speech is this far above the noise floor,
    range_db: 50                  # and no further than this below the loud frames
    hangover_frames: 10
  normalise: warp                 # or `mean`, for Kaldi's sliding mean subtraction
  normalise_frames: 300
  delta_order: 2
  delta_frames: 5
  min_speech_frames: 10           # with fewer, an utterance counts as having no speech
  use_ctm: false
  keep_cepstra: false

calibration_trials: {by_source: true}  # each pair of sources in a condition gets its own
familiarity: {check: true}  # a calibrated model gives no ratio for audio unlike its calibration audio

ubm:
  components: auto
  init_frames_per_component: 800  # the sample that the mixture is grown on, in one job
  init_batch_per_component: 200   # how much of it each iteration takes in turn; 0 is all
  init_iterations: 14
  frames_per_component: 2000      # the sample for the iterations that are split into jobs
  iterations: 1

statistics:
  order: 1

extractor:
  dimension: auto
  svd_passes: auto                # of the randomised SVD that EM starts from; with 0 it starts at random
  iterations: auto

backend:                          # any of these can be changed in a system's entry
  type: gi                        # gi, gmix, gmix-oracle or gd (§3)
  normalise: []                   # the labels that WCCN treats as sources: gender, source, both or neither (§4)
  speaker_rank: auto              # of V; auto is half the dimension
  session_rank: auto              # of U
  iterations: 20
  same_gender_trials: false       # Gmix: eq. 5, or with `true` its form for trials that never cross gender
  # The rest go beyond the paper, and are off.
  wccn_shrinkage: 0               # from 0 to 1, which is no WCCN at all
  lda_dimension: 0                # source-normalised LDA if `normalise` names labels; 0 is no LDA
  scoring: plda                   # or cosine
  plda_shrinkage: 0               # from 0 to 1
  score_norm: none                # or s, or as (adaptive s-norm)
  cohort_size: 1000
  closest: 100                    # cohort scores that adaptive s-norm keeps

systems:                          # Table 1, with Gmix's real gender classifier added to each half
  wccn-gi: {type: gi}
  wccn-gmix: {type: gmix}
  wccn-gmix-oracle: {type: gmix-oracle}
  gn-wccn-gi: {type: gi, normalise: [gender]}
  wccn-gd: {type: gd}
  sn-wccn-gi: {type: gi, normalise: [source]}
  sn-wccn-gmix: {type: gmix, normalise: [source]}
  sn-wccn-gmix-oracle: {type: gmix-oracle, normalise: [source]}
  gsn-wccn-gi: {type: gi, normalise: [gender, source]}
  sn-wccn-gd: {type: gd, normalise: [source]}
  # Only on a network's embeddings, to show when the back ends above do harm.
  plain-cosine: {input: outside, optional: true, scoring: cosine, wccn: false}

results:
  conditions: [int-int, int-tel, int-mic, tel-tel]  # these lead the table; any others follow
  metrics: [min_dcf10, eer]                         # shown in RESULTS.md; results.tsv has all
