# The paper's sizes (§2.3, §5), over base.yaml.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 2048, iterations: 3}
extractor: {dimension: 400, svd_passes: 0, iterations: 10}
backend: {speaker_rank: 200, session_rank: 200}
