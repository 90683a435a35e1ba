notes: SAC drives a weak car up a hill, with a throttle.
env:
  id: MountainCarContinuous-v0
  # Independent random pushes seldom reach the goal, so in training an action is sometimes held.
  train_wrappers: [{StickyAction: {repeat_action_probability: 0.1, repeat_action_duration: 16}}]
agent:
  type: sac
  network: [64, 64]
  normalize: {observations: true}
  batch_size: 128
  gamma: 0.999
  memory: {n_step: 10}
steps: 50_000
