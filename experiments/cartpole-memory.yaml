notes: Recurrent PPO balances a pole without seeing any velocity.
env:
  id: CartPole-v1
  wrappers: [{rlrun.envs.wrappers.KeepObservations: {indices: [0, 2]}}]
agent:
  type: ppo
  network: [{GRU: {units: 32}}, 32]
  gamma: 0.98
  learning_rate: {from: 2e-3, to: 0}
steps: 100_000
