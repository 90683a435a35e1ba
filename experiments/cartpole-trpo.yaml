notes: TRPO balances a pole.
label: trpo
env: CartPole-v1
agent: trpo
steps: 200_000
