"""A dry run of a spec, as `rlrun check` makes."""

import copy
import math
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun import machine, schedules
from rlrun.envs.rollout import Job, Rolled, Rollout
from rlrun.policy.actor import uniforms
from rlrun.segment import Segment
from rlrun.spaces import Layout, Part
from rlrun.spec.document import Document
from rlrun.stopping import Stop
from rlrun.training.options import Options
from rlrun.training.plan import Plan, prepare

STEPS = 200


def _may_overstep(part: Part) -> bool:
    """Training takes such a value outside its Box as it is. A narrower integer would wrap around."""
    return part.kind == "float" and (part.space.dtype.kind == "f" or part.space.dtype in (np.int32, np.int64))


def _without_bounds(layout: Layout) -> Layout:
    loose = copy.copy(layout)
    loose.observations = [
        replace(part, low=np.full(part.shape, -np.inf), high=np.full(part.shape, np.inf))
        if _may_overstep(part)
        else part
        for part in layout.observations
    ]
    return loose


def _warnings(layout: Layout, segment: Segment) -> list[str]:
    found = []
    for part in filter(_may_overstep, layout.observations):
        seen = np.concatenate([segment.observations[part.name], segment.next_observations[part.name]]).astype(float)
        beyond = np.abs(seen - np.clip(seen, part.low, part.high))
        if (beyond > 1e-6 * np.abs(seen)).any():  # more than the rounding to float32
            found.append(f"'{part.name}' left its Box by up to {beyond.max():.3g}; training takes it as it is")
    if not layout.masked and any(part.route[-1:] == ("action_mask",) for part in layout.observations):
        found.append('an action_mask in the observation forbids nothing; give it as info["action_mask"]')
    return found


def _missing_infos(keys: list[str], rolled: Rolled) -> list[str]:
    return [
        f"env.info: no episode ended with '{key}' in its info, so that column would be empty"
        for key, cells in zip(keys, zip(*rolled.infos.values(), strict=True), strict=False)
        if all(cell is None for cell in cells)
    ]


def _step_environment(plan: Plan, program: Any) -> dict[str, Any]:
    """One environment, under the first policy."""
    agent, acting = program.agent, program.acting
    layout = _without_bounds(plan.layout)
    job = Job(plan.recipe, layout, acting.actor_maker(), agent.carry_size, 1, STEPS, plan.spec.seed, debug=True)
    held = acting.held(acting.packed_weights().numpy(), schedules.table(schedules.numbers(plan.settings), np.array(0)))
    with closing(Rollout(job, range(1), Stop())) as rollout:
        rollout.start(0, None)
        rolled = rollout.roll(0, held, uniforms(np.random.default_rng(plan.spec.seed), (STEPS, 1, agent.noise_size)))
    return {
        "steps": STEPS,
        "episodes": int(np.count_nonzero(rolled.ended)),
        "rewards": [rolled.rewards.min(), rolled.rewards.max()],
        "warnings": _warnings(plan.layout, rolled.segment) + _missing_infos(plan.spec.env.info, rolled),
    }


def _observations(plan: Plan) -> dict[str, str]:
    from rlrun.policy import images

    described = {}
    for part in plan.layout.observations:
        described[part.name] = " ".join(str(part.space).split())
        if hasattr(plan.settings, "channels") and images.is_image(part, plan.layout.frames):
            rows, columns, *rest = images.image_axes(part, plan.layout.frames, plan.settings.channels)
            channels = math.prod(part.shape[axis] for axis in rest)
            found = "last" if columns < len(part.shape) - 1 else "first"
            described[part.name] += (
                f": an image of {part.shape[rows]}×{part.shape[columns]}×{channels}"
                + f", channels {found}" * bool(rest)
            )
    return described


def check(document: Document) -> dict[str, Any]:
    """What would run, as plain data. Raises `InputError` or `RunError` as training would, and writes nothing."""
    plan = prepare(document)
    from rlrun.training.loop import make_collector
    from rlrun.training.program import lease

    with document.blamed(), lease(plan) as program:
        collector, agent = make_collector(plan, program, Options()), program.agent
        masked = plan.layout.masked
        return {
            "spec": plan.stored(),
            "observations": _observations(plan),
            "actions": {
                part.name: " ".join(str(part.space).split()) + ", masked" * (part in masked)
                for part in plan.layout.actions
            },
            "network": [
                {
                    "name": layer.name,
                    "layer": type(layer.keras).__name__,
                    "weights": [list(group.shapes[name]) for name in layer.trainable],
                }
                for group in agent.state.groups
                for layer in group.layers
            ],
            "weights": sum(group.vector.shape[0] for group in agent.state.groups),
            "cycle": plan.cycle,
            "cycles": plan.spec.steps // plan.cycle,
            "memory": {
                "needed": program.bytes_needed(),
                "replay": agent.memory.bytes if agent.memory else 0,
                "available": machine.memory(),
            },
            "collector": collector.description,
            "trial": _step_environment(plan, program),
        }
