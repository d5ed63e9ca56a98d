# For some ten hours of training speech, over base.yaml. The sizes are those of the Kaldi baseline.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 512}
extractor: {dimension: 200}
