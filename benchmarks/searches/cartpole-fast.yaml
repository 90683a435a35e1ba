notes: The search behind the experiment of this name.
env: CartPole-v1
agent: {type: ppo, horizon: 64}
steps: 100_000
eval: {every: 4096}
stop: {reward: 475}
sweep:
  objective: steps_to_target
  target: 475
  trials: 24
  seeds: 3
  confirm: 10
  parameters:
    agent.learning_rate: {log_uniform: [5e-4, 1e-2]}
    agent.gamma: {uniform: [0.9, 0.995]}
    agent.gae_lambda: {uniform: [0.7, 1]}
