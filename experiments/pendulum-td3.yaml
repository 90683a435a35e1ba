notes: TD3 swings a pendulum up.
env: Pendulum-v1
agent:
  type: td3
  network: [64, 64]
  batch_size: 128
  gamma: 0.98
  memory: {n_step: 3}
  learning_rate: {from: 2e-3, to: 1e-4}
steps: 20_000
