notes: Recurrent PPO swings a pendulum up without seeing its velocity.
env:
  id: Pendulum-v1
  wrappers: [{rlrun.envs.wrappers.KeepObservations: {indices: [0, 1]}}]
agent:
  type: ppo
  network: [{LSTM: {units: 32}}, 64]
  distribution: clipped_gaussian
  window: 8
  epochs: 6
  gamma: 0.9
  learning_rate: {from: 5e-3, to: 0}
steps: 300_000
