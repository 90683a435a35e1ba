notes: PPO teaches a MuJoCo leg to hop. Needs the extra 'mujoco'.
env: {id: Hopper-v5, count: 8}
agent:
  type: ppo
  deviation: 0.6
  horizon: 512
  gamma: 0.995
  gae_lambda: 0.97
  learning_rate: {from: 5e-4, to: 0}
steps: 1_000_000
