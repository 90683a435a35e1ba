# PPO on the compiled CartPole.
steps: 2_560_000
env: {id: CartPole-v1, count: 4, backend: compiled}
agent:
  type: ppo
  network: [64, 64]
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 128
  batch_size: 128
  epochs: 4
  learning_rate: 2.5e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.01
eval: {every: 0}
