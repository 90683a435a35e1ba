notes: The fewest seconds to a CartPole score of 475.
env: CartPole-v1
agent:
  type: ppo
  horizon: 64
  gamma: 0.9886
  gae_lambda: 0.98519
  learning_rate: 5.7888e-4
steps: 500_000
eval: {every: 4096}
stop: {reward: 475}
