# W1 with 64 environments, and still four batches an epoch.
steps: 4_096_000
env: {id: CartPole-v1, count: 64, backend: compiled}
agent:
  type: ppo
  network: [64, 64]
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 128
  batch_size: 2048
  epochs: 4
  learning_rate: 2.5e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.01
eval: {every: 0}
