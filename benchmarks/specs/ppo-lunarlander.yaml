# PPO on Gymnasium's LunarLander, with RL Zoo's sizes.
steps: 163_840
env: {id: LunarLander-v3, count: 16, workers: 0, backend: gymnasium}
agent:
  type: ppo
  network: [64, 64]
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 1024
  batch_size: 64
  epochs: 4
  learning_rate: 3e-4
  gamma: 0.999
  gae_lambda: 0.98
  clip_range: 0.2
  entropy_weight: 0.01
eval: {every: 0}
