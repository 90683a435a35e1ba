# A sweep of W1 over 32 learning rates. The budget is 100,000 steps, less the incomplete cycle.
steps: 99_840
env: {id: CartPole-v1, count: 4, backend: compiled}
agent:
  type: ppo
  network: [64, 64]
  activation: tanh
  shared_trunk: false
  normalize: {observations: false, rewards: false}
  horizon: 128
  batch_size: 128
  epochs: 4
  learning_rate: 2.5e-4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  entropy_weight: 0.01
eval: {every: 0}
sweep:
  method: grid
  seeds: 1
  confirm: 0
  parameters:
    agent.learning_rate:
      [1.0e-5, 1.2e-5, 1.6e-5, 2.0e-5, 2.4e-5, 3.0e-5, 3.8e-5, 4.8e-5,
       5.9e-5, 7.4e-5, 9.3e-5, 1.2e-4, 1.4e-4, 1.8e-4, 2.3e-4, 2.8e-4,
       3.5e-4, 4.4e-4, 5.5e-4, 6.9e-4, 8.6e-4, 1.1e-3, 1.3e-3, 1.7e-3,
       2.1e-3, 2.6e-3, 3.3e-3, 4.1e-3, 5.1e-3, 6.4e-3, 8.0e-3, 1.0e-2]
