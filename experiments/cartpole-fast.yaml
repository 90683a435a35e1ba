notes: The fewest seconds to a CartPole score of 475.
env: CartPole-v1
agent:
  type: ppo
  gamma: 0.98
  learning_rate: 1e-3
steps: 500_000
eval: {every: 20_000}
stop: {reward: 475}
