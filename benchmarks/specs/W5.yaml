# SAC on Pendulum, with RL Zoo's sizes.
steps: 3_000
env: {id: Pendulum-v1, count: 1, workers: 0}
agent:
  type: sac
  network: [256, 256]
  activation: relu
  normalize: {observations: false, rewards: false}
  horizon: 1
  updates: 1
  batch_size: 256
  warm_up: 256
  memory: {capacity: 100_000, n_step: 1, prioritized: false}
  target: {period: 1, tau: 0.005}
  learning_rate: 1e-3
  gamma: 0.99
eval: {every: 0}
