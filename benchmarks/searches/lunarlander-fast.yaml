notes: The search behind the experiment of this name.
env: {id: LunarLander-v3, count: 8}
agent: {type: ppo, horizon: 128}
steps: 160_000
eval: {every: 16_384}
stop: {reward: 200}
sweep:
  objective: steps_to_target
  target: 200
  trials: 18
  seeds: 2
  confirm: 5
  parameters:
    agent.learning_rate: {log_uniform: [7e-4, 6e-3]}
    agent.gamma: [0.99, 0.995, 0.999]
    agent.gae_lambda: {uniform: [0.8, 0.98]}
    agent.entropy_weight: {log_uniform: [1e-3, 3e-2]}
