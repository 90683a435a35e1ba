notes: DQN drives a weak car up a hill.
env: MountainCar-v0
agent:
  type: dqn
  learning_rate: {from: 1e-3, to: 0}
steps: 120_000
