from itertools import count

import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlrun.segment import GOING, TRUNCATED
from rlrun.spaces import Layout
from rlrun.training.pending import Pending

COUNT, HORIZON = 3, 2
LAYOUT = Layout(spaces.Box(0, np.inf, ()), spaces.Discrete(1000))
CHOICES = st.just(frozenset(range(COUNT))) | st.frozensets(st.integers(0, COUNT - 1), min_size=1)
CALLS = st.lists(st.tuples(st.sampled_from(["act", "observe"] * 4 + ["abort"]), CHOICES), min_size=30, max_size=90)


@given(CALLS, st.sampled_from([0, 1, 3]))
def test_segments_are_those_of_a_queue_for_each_environment(calls, backlog):
    pending, numbers = Pending(LAYOUT, HORIZON, COUNT, 0, backlog), count()
    queues, waiting = [[] for _ in range(COUNT)], {}  # [number, ending]; env: (number, whether it is kept)
    for call, chosen in calls:
        envs = sorted(
            chosen if call == "abort" else chosen - waiting.keys() if call == "act" else chosen & waiting.keys()
        )
        where = slice(None) if len(envs) == COUNT else np.array(envs)
        if call == "abort":
            assert pending.cut(np.array(envs)).tolist() == [env for env in envs if not queues[env]]
            for env in envs:
                waiting.pop(env, None)
                for step in queues[env][-1:]:
                    step[1] = TRUNCATED
        elif envs and call == "act":
            for env in envs:
                waiting[env] = next(numbers), len(queues[env]) < HORIZON + backlog
                if backlog and not waiting[env][1]:
                    queues[env][-1][1] = TRUNCATED
            own = [waiting[env][0] for env in envs]
            pending.acted(where, [own, np.zeros((len(envs), 0)), own])
        elif envs:
            own = [waiting[env][0] for env in envs]
            for env in envs:
                number, is_kept = waiting.pop(env)
                queues[env] += [[number, GOING]] * is_kept
            ready = pending.observed(where, [own, [GOING] * len(envs), own])
            assert ready == all(len(queue) >= HORIZON for queue in queues)
            if ready:
                segment = pending.segment()
                expected, ended = np.transpose([queue[:HORIZON] for queue in queues])
                seen, following = segment.observations["observation"], segment.next_observations["observation"]
                for column in (seen, segment.actions["action"], segment.rewards, following):
                    np.testing.assert_array_equal(column, expected)
                np.testing.assert_array_equal(segment.ended, ended)
                pending.advance()
                queues = [queue[HORIZON:] for queue in queues]
