# Recurrent PPO on CartPole without velocities, with RL Zoo's sizes.
steps: 102_400
env:
  id: CartPole-v1
  count: 8
  workers: 0
  wrappers: [{rlrun.envs.wrappers.KeepObservations: {indices: [0, 2]}}]
agent:
  type: ppo
  network: [{LSTM: {units: 64}}, 64]
  window: 32
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 32
  batch_size: 256
  epochs: 20
  learning_rate: 1e-3
  gamma: 0.98
  gae_lambda: 0.8
  clip_range: 0.2
  entropy_weight: 0.0
eval: {every: 0}
