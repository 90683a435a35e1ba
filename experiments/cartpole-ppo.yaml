notes: PPO balances a pole, on the compiled environment.
env: CartPole-v1
agent:
  type: ppo
  learning_rate: {from: 1e-3, to: 0}
steps: 100_000
