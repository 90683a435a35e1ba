notes: DQN lands on the moon. Needs the extra 'box2d'.
env: LunarLander-v3
agent:
  type: dqn
  dueling: true
  learning_rate: {from: 1e-3, to: 0}
steps: 200_000
