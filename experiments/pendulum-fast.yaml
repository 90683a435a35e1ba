notes: The fewest seconds to a Pendulum score of -200.
env: Pendulum-v1
agent:
  type: ppo
  distribution: clipped_gaussian
  gamma: 0.97796
  gae_lambda: 0.93654
  clip_range: 0.18966
  learning_rate: 1.7473e-3
steps: 1_000_000
eval: {every: 8192}
stop: {reward: -200}
