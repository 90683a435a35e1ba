notes: TRPO balances a pole.
env: CartPole-v1
agent: trpo
steps: 200_000
