# For some ten hours of training speech, over base.yaml.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 512}
extractor: {dimension: 200}
backend: {speaker_factors: 100, channel_factors: 30}
