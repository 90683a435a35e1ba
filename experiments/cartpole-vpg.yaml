notes: VPG balances a pole.
label: vpg
env: CartPole-v1
agent: vpg
steps: 200_000
