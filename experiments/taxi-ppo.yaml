notes: PPO drives a taxi, and obeys the environment's action mask.
env: Taxi-v4
agent:
  type: ppo
  network: [64]
  entropy_weight: 0.02
  learning_rate: {from: 3e-3, to: 0}
steps: 300_000
