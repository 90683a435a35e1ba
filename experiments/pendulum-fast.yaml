notes: The fewest seconds to a Pendulum score of -200.
env: Pendulum-v1
agent:
  type: ppo
  gamma: 0.95
  learning_rate: 2e-3
steps: 1_000_000
eval: {every: 20_000}
stop: {reward: -200}
