notes: The fewest seconds to a LunarLander score of 200. Needs the extra 'box2d'.
env: {id: LunarLander-v3, count: 16}
agent:
  type: ppo
  horizon: 128
  gamma: 0.999
  learning_rate: 1e-3
steps: 2_000_000
eval: {every: 20_000}
stop: {reward: 200}
