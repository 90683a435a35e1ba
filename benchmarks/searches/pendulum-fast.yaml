notes: The search behind the experiment of this name.
env: Pendulum-v1
agent: {type: ppo, distribution: clipped_gaussian}
steps: 120_000
eval: {every: 8192}
stop: {reward: -200}
sweep:
  objective: steps_to_target
  target: -200
  trials: 24
  seeds: 3
  confirm: 10
  parameters:
    agent.learning_rate: {log_uniform: [1e-3, 1e-2]}
    agent.gamma: {uniform: [0.88, 0.98]}
    agent.gae_lambda: {uniform: [0.6, 0.97]}
    agent.clip_range: {uniform: [0.15, 0.5]}
