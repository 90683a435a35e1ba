notes: SAC teaches a MuJoCo cheetah to run. Needs the extra 'mujoco'.
env: HalfCheetah-v5
agent:
  type: sac
  learning_rate: 3e-4
steps: 1_000_000
