# The two papers' sizes, over base.yaml.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 2048, iterations: 3}
extractor: {dimension: 400, iterations: 10}
jfa: {iterations: 7, diagonal_iterations: 5, diagonal_damping: 0}
backend: {speaker_factors: 300, channel_factors: 75}
