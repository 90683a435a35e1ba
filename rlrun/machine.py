"""What this job may use of the machine, which under a scheduler is less than the machine has."""

import os
import platform
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def _limits(controller: str, name: str) -> list[list[str]]:
    """The words in the file `name` of this process's control group, and of each group above it."""
    found = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            files = [_CGROUP / controller / folder / name for folder in (own, *own.parents)]
            found += [file.read_text().split() for file in files if file.exists()]
    return found


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    first_version = zip(_limits("cpu", "cpu.cfs_quota_us"), _limits("cpu", "cpu.cfs_period_us"), strict=True)
    limits = _limits("", "cpu.max") + [quota + period for quota, period in first_version]
    quotas = [int(quota) // int(period) for quota, period in limits if quota not in ("max", "-1")]
    return max(1, min([allowed, *quotas]))


def memory() -> int:
    """In bytes."""
    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(int(limit) for (limit,) in limits if limit != "max")])


def processor() -> str:
    """The kind of processor, which decides the last bits of a run's arithmetic."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def format_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
