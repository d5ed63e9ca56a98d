# The paper's sizes (§2, §3), over base.yaml.
features: {mfcc: {sample_rate: 8000}}
microphone: {components: 512}
ubm: {components: 2048, iterations: 3}
backend: {speaker_factors: 300, channel_factors: 75, share_extractors: false, refit: false}  # §4 trains anew
jfa: {iterations: 7, diagonal_iterations: 5, diagonal_damping: 0}
