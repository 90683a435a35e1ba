notes: DQN drives a weak car up a hill.
env: MountainCar-v0
agent:
  type: dqn
  network: [64, 64]
  dueling: true
  memory: {n_step: 5}
  learning_rate: {from: 2e-3, to: 0}
steps: 120_000
