# For the demo corpus, or a quick first look at any other, over base.yaml.
ubm: {components: 64}
extractor: {dimension: 50}
backend: {speaker_factors: 20, channel_factors: 10}
