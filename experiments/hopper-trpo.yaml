notes: TRPO teaches a MuJoCo leg to hop. Needs the extra 'mujoco'.
env: {id: Hopper-v5, count: 8}
agent:
  type: trpo
  deviation: 0.6
  horizon: 512
  gamma: 0.995
  gae_lambda: 0.97
  value_batch_size: 256
  optimizer: {radius: {from: 0.02, to: 0.002}, iterations: 15}
steps: 1_000_000
