"""The agents. Each one's file holds its settings and its code, and is imported only when it is used."""

BUILT_IN = {
    "ppo": "rlrun.agents.ppo:PPO",
    "vpg": "rlrun.agents.vpg:VPG",
    "a2c": "rlrun.agents.a2c:A2C",
    "trpo": "rlrun.agents.trpo:TRPO",
    "dqn": "rlrun.agents.dqn:DQN",
    "sac": "rlrun.agents.sac:SAC",
    "td3": "rlrun.agents.td3:TD3",
    "ddpg": "rlrun.agents.td3:DDPG",
    "random": "rlrun.agents.baselines:Random",
    "constant": "rlrun.agents.baselines:Constant",
}
