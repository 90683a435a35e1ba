notes: A2C balances a pole.
env: CartPole-v1
agent: a2c
steps: 200_000
