# For the demo corpus, or a quick first look at any other, over base.yaml. The sizes are JFA's.
ubm: {components: 64}
backend: {channel_factors: 10}
