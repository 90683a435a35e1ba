notes: PPO drives a weak car up a hill, with a throttle.
env: MountainCarContinuous-v0
agent:
  type: ppo
  distribution: clipped_gaussian
  deviation: 2
  gamma: 0.999
steps: 300_000
