notes: PPO's objective, improved by evolution in place of gradients.
env: CartPole-v1
agent:
  type: ppo
  network: [16]
  optimizer: evolutionary
steps: 200_000
