# DQN on Gymnasium's Acrobot, where short cycles show the overhead of each.
steps: 64_000
env: {id: Acrobot-v1, count: 1, workers: 0, backend: gymnasium}
agent:
  type: dqn
  network: [64, 64]
  activation: relu
  normalize: {observations: false, rewards: false}
  horizon: 4
  updates: 1
  batch_size: 64
  warm_up: 1024
  memory: {capacity: 100_000, n_step: 1, prioritized: false}
  target: {period: 128, tau: 1.0}
  double: false
  dueling: false
  epsilon: 0.05  # constant, because the peers skip the network on a random step
  learning_rate: 6.3e-4
  gamma: 0.99
eval: {every: 0}
