version: 1
activations: int8
weights: per_tensor
ranges: min_max
weight_correction: false
shapes:
  x:
  - 1
  - 8
layers:
  matmul: quantized
  Identity: quantized
statistics:
  x:
    min_max:
    - -3.77227520942688
    - 3.0660367012023926
    clipped:
    - -3.7627522906303406
    - 3.061600425601008
  matmul:
    min_max:
    - 0.0
    - 2.126203775405884
    clipped:
    - 0.0
    - 2.125754078865051
  Identity:
    min_max:
    - -2.989600896835327
    - 1.7473814487457275
    clipped:
    - -2.9894065615415575
    - 1.7471670684933664
