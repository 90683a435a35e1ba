notes: A2C swings a double pendulum up.
env: Acrobot-v1
agent:
  type: a2c
  horizon: 32
  gae_lambda: 0.9
  learning_rate: {from: 3e-3, to: 0}
steps: 500_000
