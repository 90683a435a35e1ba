notes: DQN swings a double pendulum up.
env: Acrobot-v1
agent:
  type: dqn
  network: [64, 64]
  dueling: true
  gamma: 0.98
  memory: {capacity: 100_000}
  epsilon: {from: 0.5, to: 0.01}
  learning_rate: {from: 1e-3, to: 0}
steps: 300_000
