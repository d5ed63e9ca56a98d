# Kenny and Yin's sizes for JFA, over base.yaml. The network too hears only the telephone's band.
features: {mfcc: {sample_rate: 8000}}
ubm: {components: 2048, iterations: 3}
jfa: {iterations: 7, diagonal_iterations: 5, diagonal_damping: 0}
backend: {channel_factors: 75}
