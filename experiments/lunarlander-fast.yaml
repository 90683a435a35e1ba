notes: The fewest seconds to a LunarLander score of 200. Needs the extra 'box2d'.
env: LunarLander-v3
agent:
  type: ppo
  gamma: 0.999
  gae_lambda: 0.94963
  entropy_weight: 0.0072943
  learning_rate: 2.1459e-3
steps: 2_000_000
eval: {every: 16_384}
stop: {reward: 200}
