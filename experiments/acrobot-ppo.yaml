notes: PPO swings a double pendulum up.
env: Acrobot-v1
agent:
  type: ppo
  learning_rate: {from: 1e-3, to: 0}
steps: 1_000_000
