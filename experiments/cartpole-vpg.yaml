notes: VPG balances a pole.
env: CartPole-v1
agent: vpg
steps: 200_000
