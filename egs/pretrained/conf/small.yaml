# For some ten hours of telephone speech, over base.yaml. The sizes are JFA's, and the network too hears only this band.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 512}
backend: {channel_factors: 30}
