# TRPO on Hopper, with sb3-contrib's defaults.
steps: 61_440
env: {id: Hopper-v5, count: 1, workers: 0}
agent:
  type: trpo
  network: [64, 64]
  distribution: gaussian
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 2048
  batch_size: 2048
  epochs: 1
  optimizer: {type: natural_gradient, radius: 0.01, iterations: 15, damping: 0.1, modifiers: [line_search]}
  value_epochs: 10
  value_batch_size: 128
  learning_rate: 1e-3  # of the critic
  gamma: 0.99
  gae_lambda: 0.95
eval: {every: 0}
