# DQN on CartPole, with RL Zoo's sizes.
steps: 102_400
env: {id: CartPole-v1, count: 1, workers: 0}
agent:
  type: dqn
  network: [256, 256]
  activation: relu
  normalize: {observations: false, rewards: false}
  horizon: 256
  updates: 128
  batch_size: 64
  warm_up: 1024
  memory: {capacity: 100_000, n_step: 1, prioritized: false}
  target: {period: 128, tau: 1.0}
  double: false
  dueling: false
  epsilon: 0.05  # constant, because the peers skip the network on a random step
  learning_rate: 2.3e-3
  gamma: 0.99
eval: {every: 0}
