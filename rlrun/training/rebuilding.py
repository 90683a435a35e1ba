"""A saved run's agent, built again from its spec without making its environment."""

from typing import TYPE_CHECKING

from rlrun import backend, schedules
from rlrun.runs.folder import Run
from rlrun.spaces import Layout
from rlrun.spec.code import Code
from rlrun.spec.settings import validate
from rlrun.training.plan import find_agent

if TYPE_CHECKING:
    from rlrun.training.acting import Acting


def rebuild_acting(run: Run, layout: Layout) -> Acting:
    agent = find_agent(run.spec["agent"]["type"], Code(run.path.resolve()))
    from rlrun.training.acting import Acting

    backend.configure("cpu", run.spec["threads"])
    settings = schedules.replace_numbers(validate(agent.Settings, run.spec["agent"], "agent"), schedules.Unset)
    return Acting(agent(settings, layout, run.spec["env"]["count"], ()))
