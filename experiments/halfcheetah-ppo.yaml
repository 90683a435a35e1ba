notes: PPO teaches a MuJoCo cheetah to run. Needs the extra 'mujoco'.
env: {id: HalfCheetah-v5, count: 8}
agent:
  type: ppo
  network: [128, 128]
  activation: relu
  deviation: 0.3
  horizon: 256
  batch_size: 256
  epochs: 10
  gamma: 0.98
  gae_lambda: 0.92
  learning_rate: {from: 4e-4, to: 0}
steps: 1_000_000
