notes: DQN balances a pole.
env: CartPole-v1
agent:
  type: dqn
  learning_rate: {from: 1e-3, to: 0}
steps: 50_000
