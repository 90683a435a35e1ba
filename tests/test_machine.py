import os

import psutil
import pytest

from rlrun import machine


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A job with 8 cores in its affinity mask, in control groups with the given files."""

    def job(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    return job


def test_without_limits_the_mask_and_the_machine_decide(job):
    job("0::/job", {"job/cpu.max": "max 100000", "job/memory.max": "max"})
    assert (machine.cores(), machine.memory()) == (8, psutil.virtual_memory().total)


def test_the_tightest_group_above_the_process_decides(job):
    cores = {"job/cpu.max": "400000 100000", "job/step/cpu.max": "600000 100000"}
    job("0::/job/step", cores | {"job/memory.max": 8000, "job/step/memory.max": "max", "other/memory.max": 1})
    assert (machine.cores(), machine.memory()) == (4, 8000)


@pytest.mark.parametrize(("quota", "cores"), [(300_000, 3), (50_000, 1), (-1, 8)])
def test_the_first_version_of_control_groups_counts_too(job, quota, cores):
    files = {"cpu/job/cpu.cfs_quota_us": quota, "cpu/job/cpu.cfs_period_us": 100_000}
    job("4:memory:/job\n3:cpu,cpuacct:/job", files | {"memory/job/memory.limit_in_bytes": 8000})
    assert (machine.cores(), machine.memory()) == (cores, 8000)


@pytest.mark.parametrize(
    ("count", "text"), [(999, "999 bytes"), (999_600, "1 MB"), (4.5e9, "4.5 GB"), (2e12, "2.0 TB")]
)
def test_sizes_take_the_nearest_unit(count, text):
    assert machine.format_bytes(count) == text
