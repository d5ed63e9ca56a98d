# Back ends to compare on held-out speakers, over base.yaml. They need no calibration.
systems:
  jfa-zt: {calibration: [], speaker_factors: 0}
  jfa-z: {calibration: [], speaker_factors: 0, score_norm: z}
  jfa-s: {calibration: [], speaker_factors: 0, score_norm: s}
  jfa-as: {calibration: [], speaker_factors: 0, score_norm: as, closest: 50}
  jfa-cohort600: {calibration: [], speaker_factors: 0, cohort_size: 600}
  jfa-certain: {calibration: [], speaker_factors: 0, uncertainty: false}
  jfa-u15: {calibration: [], speaker_factors: 0, channel_factors: 15}
  jfa-u60: {calibration: [], speaker_factors: 0, channel_factors: 60}
  plda: {calibration: [], type: gi, score_norm: none}
  plda-s: {calibration: [], type: gi, score_norm: s, cohort_size: 1000}
  plda-as: {calibration: [], type: gi, score_norm: as, cohort_size: 1000}
  plda-lda: {calibration: [], type: gi, score_norm: none, lda_dimension: 70, speaker_rank: 70, session_rank: 35}
  plda-gn-lda: {calibration: [], type: gi, score_norm: none, lda_dimension: 70, speaker_rank: 70, session_rank: 35, normalise: [gender]}
  plda-shrunk: {calibration: [], type: gi, score_norm: none, plda_shrinkage: 0.3}
  plda-shrunk-no-wccn: {calibration: [], type: gi, score_norm: none, plda_shrinkage: 0.3, wccn_shrinkage: 1}
  cosine: {calibration: [], type: gi, score_norm: none, scoring: cosine, wccn_shrinkage: 1}
  cosine-as: {calibration: [], type: gi, score_norm: as, scoring: cosine, wccn_shrinkage: 1, cohort_size: 1000}
