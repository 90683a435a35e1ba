notes: TRPO balances a pole.
env: CartPole-v1
agent: trpo
steps: 100_000
