# The recipe's settings; docs/settings.md has all that there are. `auto` follows the amount of training data.
recipe: sre06
run: []                           # the systems to run, as --systems sets them; none means all
seed: 0

features:
  mfcc:
    sample_rate: auto             # 16000 if all the audio is wide-band, or else 8000; higher rates are resampled
    window_ms: 25
    shift_ms: 10
    filters: auto                 # 32, or 40 for a wide band
    low_hz: 20                    # high_hz follows the rate, unless it is set: 3900 at 8 kHz
    cepstra: 13
    log_energy: true              # 12 MFCCs and the log energy
  vad:                            # for recordings without time stamps
    min_snr_db: 4                 # speech is this far above the noise floor,
    range_db: 50                  # and no further than this below the loud frames
    hangover_frames: 10
  normalise: warp                 # or `mean`, for Kaldi's sliding mean subtraction
  normalise_frames: 300
  delta_order: 1
  delta_frames: 5
  min_speech_frames: 10           # with fewer, an utterance counts as having no speech
  use_ctm: true                   # time stamps in <part>/ctm say where the speech is
  keep_cepstra: true              # unwarped, for microphone identification

microphone:
  conditions: [1conv4w-1convmic]  # whose tests take the microphone path
  components: auto                # of each identifier and each SPLICE map
  frames_per_component: 1000      # at most
  iterations: 8

calibration_trials:
  by_source: true                 # each pair of sources in a condition gets its own
  max_speakers: 1000              # of each gender, as in the paper's Fisher set
familiarity: {check: true}  # a calibrated model gives no ratio for audio unlike its calibration audio

ubm:
  components: auto
  init_frames_per_component: 800  # the sample that the mixture is grown on, in one job
  init_batch_per_component: 200   # how much of it each iteration takes in turn; 0 is all
  init_iterations: 14
  frames_per_component: 2000      # the sample for the iterations that are split into jobs
  iterations: 1

statistics:
  order: 2

jfa:
  iterations: 2                   # for m, v, u and Σ
  diagonal_iterations: 2          # then for d
  diagonal_damping: 1000          # notional speakers who hold the entries of d together; 0 is the plain estimate
  diagonal_share: 0.25            # of the speakers, kept from v until d has been estimated on them
  final_iterations: 3             # then for m, v, u and Σ again, on all speakers
  refit_iterations: 2             # for m, u and Σ without a calibration set's speakers, if there is no v
  microphone_iterations: 3        # for u and Σ

backend:                          # any of these can be changed in a system's entry
  type: jfa
  speaker_factors: auto
  channel_factors: auto
  enrolment: joint                # of a model's recordings: joint, or recursive
  uncertainty: auto               # the correction for short enrolment (§3.2): on with z- or zt-norm, which it needs
  relative_uncertainty: true      # the likelihood that a score is set against is corrected too
  splice: true
  telephone_twins: true           # u and Σ for microphones are trained on both sides of the stereo pairs
  score_norm: zt                  # none, z, t or zt; or beyond the paper, s or as (adaptive s-norm)
  closest: 100                    # cohort scores that adaptive s-norm keeps
  cohort_size: 200                # z-norm utterances, and as many t-norm speakers, for each gender
  lead_corpus: sre05              # as train/utt2corpus names it
  lead_corpus_share: 0.5          # of a cohort; the other corpora share the rest evenly
  calibration: [calibration1]     # the weights from several sets are averaged
  share_extractors: true          # calibration sets use the evaluation's UBM and SPLICE maps
  refit: true                     # and refit its JFA model, unless that has speaker factors
  adapt: false
  accept_on: unadapted            # the enrolled model's score accepts a test; or `adapted`, the present model's
  adaptation_threshold: auto      # on the z-normed score; auto chooses it on the calibration set
  adaptation_confidence: 0.9      # auto adapts only if this sure of a gain at both operating points

systems:
  crim1: {}
  crim2: {calibration: [calibration1, calibration2]}
  crim3: {speaker_factors: 0, enrolment: recursive, score_norm: z, cohort_size: 100, lead_corpus_share: 1}
  crim3-adapt: {speaker_factors: 0, enrolment: recursive, score_norm: z, cohort_size: 100, lead_corpus_share: 1, adapt: true}

results:
  conditions: [1conv4w-1conv4w, 8conv4w-1conv4w, 1conv4w-10sec4w, 10sec4w-10sec4w, 1conv4w-1convmic]
  metrics: [eer, min_dcf06, act_dcf06]  # shown in RESULTS.md; results.tsv has all
