"""What a full replay memory costs: the time of a DQN update, and resident bytes, at two capacities.

python benchmarks/memory.py [CASE…] [--seconds 3] [--updates 16] [--capacity 1000000]

Each measurement has a process of its own. The time is the processor's, and includes the cycle's
environment steps; with `--updates 1` it shows any cost that the capacity adds to a cycle. The bytes are
what the larger memory adds to the process's peak, over what it adds to the memory's contents. Peaks vary
by tens of megabytes from process to process, so the compiled cases need a `--capacity` of 10000000.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import gymnasium as gym
import numpy as np

from rlrun import schedules
from rlrun.spec.document import load
from rlrun.stopping import Stop
from rlrun.training.options import Options
from rlrun.training.plan import prepare

SMALL = 10_000
EPISODE = 200
PRIORITIES = {"agent.memory.prioritized": True}
CASES = {
    "compiled": {"env.id": "CartPole-v1"},
    "compiled-priorities": {"env.id": "CartPole-v1"} | PRIORITIES,
    "vectors": {"env.id": "Vectors-v0"},
    "vectors-priorities": {"env.id": "Vectors-v0"} | PRIORITIES,
    "images": {"env.id": "Images-v0", "env.frame_stack": 4},
    "images-priorities": {"env.id": "Images-v0", "env.frame_stack": 4} | PRIORITIES,
}


class Still(gym.Env):
    """An environment that costs next to nothing."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space, self._observation = space, space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observation, {}

    def step(self, action):
        return self._observation, 1.0, False, False, {}


gym.register("Vectors-v0", lambda: Still(gym.spaces.Box(-1, 1, (32,))), max_episode_steps=EPISODE)
gym.register("Images-v0", lambda: Still(gym.spaces.Box(0, 255, (16, 16), np.uint8)), max_episode_steps=EPISODE)


def fill(ring, layout):
    """Adds episodes of random observations until every slot has been written."""
    import tensorflow as tf

    from rlrun.segment import GOING, TRUNCATED, Segment

    shape, random = (EPISODE, 1), np.random.default_rng(0)
    seen = {name: random.integers(3, size=shape + own).astype(dtype) for name, (own, dtype) in layout.inputs.items()}
    ended = np.full(shape, GOING, np.int32)
    ended[-1] = TRUNCATED
    actions = {"action": random.integers(2, size=shape, dtype=np.int32)}
    episode = Segment(seen, np.zeros((*shape, 0), np.float32), actions, np.ones(shape, np.float32), ended, seen)
    add, episode = tf.function(ring.add, jit_compile=True, autograph=False), tf.nest.map_structure(tf.constant, episode)
    for _ in range(ring.rows // EPISODE + 1):
        add(episode)


def measure(case, capacity, seconds, updates):
    """Microseconds an update, the process's peak resident bytes, and the bytes of the memory's contents."""
    agent = {"type": "dqn", "network": [64, 64], "batch_size": 64, "horizon": 4, "updates": updates, "warm_up": 0}
    settings = {"agent.memory.capacity": capacity, "agent.memory.n_step": 1} | CASES[case]
    plan = prepare(load({"agent": agent, "steps": 10**9, "threads": 1}, settings))
    from rlrun.training.loop import make_collector  # `prepare` has imported TensorFlow, quietly
    from rlrun.training.program import lease

    with lease(plan) as program:
        fill(program.agent.memory, plan.layout)
        collector = make_collector(plan, program, Options(Stop()))
        collector.start(0, None)
        numbers, times = schedules.table(schedules.numbers(plan.settings), np.zeros(8)), []
        while sum(times[1:]) < seconds:  # the first call compiles
            start = time.process_time()
            collector.run(len(times) * len(numbers), numbers)
            times.append(time.process_time() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return 1e6 * statistics.median(times[1:]) / (len(numbers) * updates), peak, program.agent.memory.bytes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--seconds", type=float, default=3.0, help="of processor time for each measurement")
    parser.add_argument("--updates", type=int, default=16, help="in a cycle of 4 steps")
    parser.add_argument("--capacity", type=int, default=1_000_000, help=f"the one to compare with {SMALL}")
    options = parser.parse_args()
    for case in set(options.cases) - set(CASES):
        parser.error(f"there is no case '{case}'; choose from {', '.join(CASES)}")
    print(f"{'case':20} {'µs, small':>10} {'µs, large':>10} {'ratio':>6} {'contents MB':>12} {'resident ratio':>15}")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in options.cases or CASES:
            small, large = (
                np.array(pool.submit(measure, case, capacity, options.seconds, options.updates).result())
                for capacity in (SMALL, options.capacity)
            )
            _, resident, contents = large - small
            print(
                f"{case:20} {small[0]:10.1f} {large[0]:10.1f} {large[0] / small[0]:6.2f} "
                f"{contents / 1e6:12.1f} {resident / contents:15.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
