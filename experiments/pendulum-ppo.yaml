notes: PPO swings a pendulum up, with the clipped Gaussian head.
env: Pendulum-v1
agent:
  type: ppo
  distribution: clipped_gaussian
  gamma: 0.95
  learning_rate: {from: 2e-3, to: 0}
steps: 100_000
