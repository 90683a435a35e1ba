name: heads
notes: PPO on its defaults, with three heads for bounded actions.
env: Hopper-v5
agent:
  type: ppo
  learning_rate: {from: 5e-4, to: 0}
steps: 300_000
eval: {every: 0}
sweep:
  seeds: 10
  confirm: 0
  parameters:
    env.id: [Hopper-v5, HalfCheetah-v5, Walker2d-v5]
    agent.distribution: [gaussian, clipped_gaussian, beta]
