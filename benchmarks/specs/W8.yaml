# PPO on Pong, with RL Zoo's sizes.
steps: 3_072
env: {id: ALE/Pong-v5, atari: true, frame_stack: 4, count: 8, workers: 0}
agent:
  type: ppo
  network: [512]  # on top of the Nature CNN, which an image gets by default
  activation: relu
  shared_trunk: true
  normalize: {observations: false, rewards: false}
  horizon: 128
  batch_size: 256
  epochs: 4
  learning_rate: 2.5e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.1
  entropy_weight: 0.01
eval: {every: 0}
