notes: DDPG swings a pendulum up.
env: Pendulum-v1
agent:
  type: ddpg
  network: [128, 128]
  batch_size: 128
  gamma: 0.98
  memory: {n_step: 3}
steps: 20_000
