"""A policy on disk, and running one without TensorFlow.

Its folder holds `policy.tflite`, `spaces.json`, and `weights.safetensors`, which is what the model
holds between steps. Only that last file differs between the policies of one run.
"""

import hashlib
import json
import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from rlrun.agents import BUILT_IN
from rlrun.envs.faults import not_finite
from rlrun.errors import InputError
from rlrun.policy.actor import Actor, Held, LiteActor, Model, uniforms
from rlrun.runs.files import write_atomically, write_json
from rlrun.runs.folder import Run
from rlrun.runs.packing import pack, unpack
from rlrun.spaces import Layout
from rlrun.training.checkpoints import FOLDER

MODEL, SPACES, WEIGHTS = "policy.tflite", "spaces.json", "weights.safetensors"


def _digest(spaces: Any, model: Model, held: Held) -> str:
    parts = [json.dumps(spaces).encode(), model.content, *(value.tobytes() for value in held.values())]
    return hashlib.sha256(b"".join(parts)).hexdigest()


@dataclass(frozen=True)
class SavedPolicy:
    layout: Layout
    model: Model
    """Its content is empty if LiteRT lacks one of the layers."""
    held: Held
    step: int

    def save(self, folder: Path) -> None:
        """Where the folder holds an earlier policy of the run, one rename replaces it, so no kill leaves a mix."""
        try:
            earlier = SavedPolicy._read(folder).model
        except InputError:
            earlier = None
        model, spaces = self.model, self.layout.describe()
        if earlier and earlier.inputs == model.inputs:
            model = earlier  # another process converts the same graph to other bytes
        else:
            write_json(folder / SPACES, spaces)
            if model.content:
                write_atomically(folder / MODEL, model.content)
        tree = {
            "held": dict(self.held),
            "step": self.step,
            "model": vars(model) | {"content": bool(model.content)},
            "sha256": _digest(spaces, model, self.held),
        }
        write_atomically(folder / WEIGHTS, pack(tree))

    @staticmethod
    def load(run: Run, best: bool = False) -> SavedPolicy:
        run.check()
        name, occasion = ("best", "evaluation") if best else ("last", "checkpoint")
        if not (run.path / FOLDER / name / WEIGHTS).exists():
            raise InputError(f"{run.path} has no {name} policy yet: one is saved at the first {occasion}")
        return SavedPolicy._read(run.path / FOLDER / name)

    @staticmethod
    def _read(folder: Path) -> SavedPolicy:
        try:
            saved, spaces = unpack((folder / WEIGHTS).read_bytes()), json.loads((folder / SPACES).read_bytes())
            content = (folder / MODEL).read_bytes() if saved["model"]["content"] else b""
            model = Model(**saved["model"] | {"content": content})
            if saved["sha256"] != _digest(spaces, model, saved["held"]):
                raise ValueError("its model, its spaces or its weights are altered")
            return SavedPolicy(Layout.rebuild(spaces), model, saved["held"], saved["step"])
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise InputError(f"the policy in {folder} is damaged: {error}") from None

    def actor(self, run: Run) -> Actor:
        """For one environment."""
        if self.model.content:
            return LiteActor(self.model, self.layout, 1)
        from rlrun.training.rebuilding import rebuild_acting

        return rebuild_acting(run, self.layout).actor_maker()(1)


class Policy:
    """A trained policy for one environment. Call `reset` at the start of each episode."""

    def __init__(self, saved: SavedPolicy, actor: Actor, stochastic: bool, seed: int | None) -> None:
        self._layout, self._model, self._actor = saved.layout, saved.model, actor
        self.observation_space, self.action_space = saved.layout.observation_space, saved.layout.action_space
        self.step = saved.step
        """The steps that it was trained for."""
        self._columns, self._generator = saved.layout.empty(1), np.random.default_rng(seed)
        self._frames: deque[list[Any]] = deque(maxlen=saved.layout.frames)
        actor.hold({**saved.held, "deterministic": np.array(not stochastic)})
        self.reset()

    def reset(self) -> None:
        self._carry = np.zeros((1, self._model.carry_size), np.float32)
        self._frames.clear()

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action, in the action space's own form. With `env.frame_stack`, give one frame or a whole stack."""
        layout, parts = self._layout, len(self._layout.observations)
        if mask is not None and not layout.masked:
            raise InputError("this policy was trained without action masks, so it cannot obey one")
        try:
            values = layout.split(observation, mask)
            if layout.frames > 1 and np.ndim(values[0]) < len(layout.observations[0].shape):
                frame = [np.array(value) for value in values[:parts]]
                self._frames.extend([frame] * (1 if self._frames else layout.frames))
                values[:parts] = map(np.stack, zip(*self._frames, strict=True))
            layout.check_values(values)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"the observation or the mask does not fit {self.observation_space}: {error}") from None
        if layout.masked and (name := layout.dead_end(values[parts:])):
            raise InputError(f"the mask allows no choice for '{name}'")
        for column, value in zip(self._columns, values, strict=True):
            column[0] = value
        if found := not_finite({name: each[None] for name, each in zip(layout.inputs, self._columns, strict=True)}):
            raise InputError(f"the environment {found[0].phrase}")
        result = self._actor((*self._columns, self._carry, uniforms(self._generator, (1, self._model.noise_size))))
        self._carry = result[-1] if self._model.carry_size else self._carry
        return layout.split_actions(result)[0]


def load_policy(
    run: str | os.PathLike[str], best: bool = False, stochastic: bool = False, seed: int | None = None
) -> Policy:
    """The last or the best policy of a run. This runs none of the folder's code."""
    folder = Run(Path(run))
    saved = SavedPolicy.load(folder, best)
    if not saved.model.content and folder.spec["agent"]["type"] not in BUILT_IN:
        raise InputError(
            f"{run} has no LiteRT model, and building its agent would run its code; `rlrun export` does that"
        )
    return Policy(saved, saved.actor(folder), stochastic, seed)
