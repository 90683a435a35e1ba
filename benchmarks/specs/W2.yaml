# PPO on HalfCheetah, with Stable-Baselines3's default sizes.
steps: 163_840
env: {id: HalfCheetah-v5, count: 1, workers: 0}
agent:
  type: ppo
  network: [64, 64]
  distribution: gaussian
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 2048
  batch_size: 64
  epochs: 10
  learning_rate: 3e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.0
eval: {every: 0}
