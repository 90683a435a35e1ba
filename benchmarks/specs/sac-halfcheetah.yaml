# SAC's score early on HalfCheetah. Each library runs on its own defaults.
steps: 50_000
env: {id: HalfCheetah-v5}
agent: {type: sac}
eval: {every: 0, episodes: 10}
