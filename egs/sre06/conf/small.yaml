# For some ten hours of training speech, over base.yaml.
features: {mfcc: {sample_rate: 8000}}
microphone: {components: 64}
ubm: {components: 512}
backend: {channel_factors: 30}
