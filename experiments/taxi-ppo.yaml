notes: PPO drives a taxi, and obeys the environment's action mask.
env: Taxi-v4
agent: ppo
steps: 300_000
eval: {episodes: 100}
