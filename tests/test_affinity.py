import os
import sys

import psutil
import pytest

from rlrun import affinity

pytestmark = pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def confined_threads():
    everywhere = os.sched_getaffinity(os.getppid())
    cores = [os.sched_getaffinity(thread.id) for thread in psutil.Process().threads()]
    return [each for each in cores if each != everywhere]


def test_the_caller_and_the_pool_share_one_core_for_the_call_alone():
    before = os.sched_getaffinity(0)
    caller, *pool = affinity.share_core(confined_threads)
    assert len(caller) == 1 and pool and all(each == caller for each in pool)
    with pytest.raises(ZeroDivisionError):
        affinity.share_core(lambda: 1 / 0)
    assert os.sched_getaffinity(0) == before
    affinity.free_pool()
    assert not confined_threads()


def test_a_run_of_short_cycles_leaves_no_thread_confined(train):
    train(
        {"env": {"id": "CartPole-v1", "backend": "gymnasium"}, "agent": {"type": "random", "horizon": 4}, "steps": 400}
    )
    assert not confined_threads()
