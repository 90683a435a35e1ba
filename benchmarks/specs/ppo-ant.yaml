# PPO on Ant, whose steps are slow.
steps: 49_152
env: {id: Ant-v5, count: 8, workers: 0}
agent:
  type: ppo
  network: [64, 64]
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 256
  batch_size: 256
  epochs: 4
  learning_rate: 3e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.0
eval: {every: 0}
