# PPO on Hopper with several environments and a wide network.
steps: 40_960
env: {id: Hopper-v5, count: 8, workers: 0}
agent:
  type: ppo
  network: [256, 256]
  distribution: gaussian
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 256
  batch_size: 256
  epochs: 10
  learning_rate: 3e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.0
eval: {every: 0}
