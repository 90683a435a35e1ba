notes: TRPO swings a double pendulum up.
env: Acrobot-v1
agent: trpo
steps: 300_000
