notes: PPO drives a weak car up a hill.
env: {id: MountainCar-v0, count: 16}
agent:
  type: ppo
  horizon: 64
  batch_size: 128
  epochs: 4
  gae_lambda: 0.98
  learning_rate: {from: 2e-3, to: 0}
steps: 1_000_000
