notes: PPO lands on the moon. Needs the extra 'box2d'.
env: {id: LunarLander-v3, count: 16}
agent:
  type: ppo
  horizon: 256
  batch_size: 256
  epochs: 8
  gamma: 0.999
  gae_lambda: 0.98
  entropy_weight: 0.01
  learning_rate: {from: 1e-3, to: 0}
steps: 1_000_000
