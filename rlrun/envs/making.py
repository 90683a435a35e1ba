"""From the `env` section of a spec to a Gymnasium environment."""

import copy
import importlib
import inspect
import sys
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.wrappers import OwnEpisodes
from rlrun.errors import InputError, SettingError, describe, needs_extra, suggest
from rlrun.spaces import Layout
from rlrun.spec.code import Code
from rlrun.spec.model import EnvSettings, name_and_arguments

# By the module that is missing, or by a word in Gymnasium's complaint.
_EXTRAS = {
    "box2d": "box2d",
    "mujoco": "mujoco",
    "ale_py": "atari",
    "opencv": "atari",
    "pygame": "video",
    "imageio": "video",
}
_RUNNING_STATISTICS = (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward)


def _missing(error: Exception) -> str:
    """The message of an import that failed, with the extra that would provide it."""
    if isinstance(error, ImportError):
        extra = _EXTRAS.get(str(error.name).partition(".")[0].lower())
    else:
        extra = next((extra for word, extra in _EXTRAS.items() if word in str(error).lower()), None)
    return f"this {needs_extra(extra)}" if extra else str(error)


@contextmanager
def blame(key: str) -> Iterator[None]:
    """Whatever goes wrong while importing or constructing what a setting names is that setting's fault."""
    try:
        yield
    except SettingError:
        raise
    except (ImportError, gym.error.DependencyNotInstalled) as error:
        raise SettingError(key, _missing(error)) from None
    except (InputError, gym.error.Error) as error:
        raise SettingError(key, str(error)) from None
    except SystemExit:
        raise SettingError(key, 'its code exits; put a script\'s own work under if __name__ == "__main__"') from None
    except Exception as error:
        raise SettingError(key, describe(error).replace("Traceback (most recent call last):\n", "")) from None


def _check_arguments(key: str, maker: Callable[..., Any], arguments: Mapping[str, Any], skip: int = 0) -> None:
    if not callable(maker):
        raise InputError(f"this should be a class or a function, and is an instance of {type(maker).__name__}")
    # An annotation may name what only a type checker imports.
    parameters = list(inspect.signature(maker, annotation_format=Format.FORWARDREF).parameters.values())[skip:]
    names, title = [each.name for each in parameters], getattr(maker, "__name__", "it")
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        for name in arguments:
            if name not in names:
                hint = suggest(name, names) if names else "it takes none"
                raise SettingError(f"{key}.{name}", f"{title} has no such argument; {hint}")
    for each in parameters:
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD and each.name not in arguments:
            raise SettingError(key, f"{title} needs the argument '{each.name}'")


@cache
def _show_once(warning: str) -> None:
    if "deprecated" not in warning:  # those are about Gymnasium's own model files
        print(f"MuJoCo: {warning}", file=sys.stderr)


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make an environment, in this process or in another."""

    settings: EnvSettings
    code: Code

    def registration(self) -> EnvSpec:
        place, _, name = self.settings.id.rpartition(":")
        with blame("env.id"):
            if place == "ale_py" or name.startswith("ALE/") or "NoFrameskip-v" in name:
                ale = importlib.import_module("ale_py")
                ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or else it prints a banner
            if place:
                module = self.code.module(place)
                if name.isidentifier() and (hasattr(module, name) or name not in gym.registry):
                    return EnvSpec(
                        f"{name.encode('ascii', 'ignore').decode()}Env", self.code.attribute(self.settings.id)
                    )
            if name.endswith(".py"):
                raise InputError(f"name the class too, as in {name}:MyEnv")
            if name not in gym.registry:
                raise InputError(f"there is no environment '{name}'; {_nearest(name)}")
            return gym.registry[name]

    def make(self, training: bool = False, **extra: Any) -> gym.Env:
        settings, registration = self.settings, self.registration()
        arguments = ({"frameskip": 1} if settings.atari else {}) | copy.deepcopy(settings.kwargs) | extra
        if settings.atari and not is_ale(registration):
            raise SettingError("env.atari", f"this is for ALE's games, and {settings.id} is not one")
        with blame("env.id"):
            maker = registration.entry_point
            maker = self.code.attribute(maker) if isinstance(maker, str) else maker
            _check_arguments("env.kwargs", maker, registration.kwargs | arguments)  # type: ignore[arg-type]
        if "mujoco" in sys.modules:  # by itself, it repeats each warning and writes a log into the working folder
            sys.modules["mujoco"].set_mju_user_warning(_show_once)
        with blame("env.kwargs" if settings.kwargs else "env.id"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            limit = None if settings.atari else settings.max_episode_steps
            # rlrun checks what an environment gives by itself, a segment at a time.
            env = gym.make(registration, limit, disable_env_checker=True, **arguments)
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise SettingError("env.id", f"{settings.id} should set {name} to a space of gymnasium.spaces")
        if settings.atari:
            with blame("env.atari"):
                env = gym.wrappers.AtariPreprocessing(env)
            if settings.max_episode_steps:
                env = gym.wrappers.TimeLimit(env, settings.max_episode_steps)
        env = self._wrap(env, "wrappers")
        if training and (settings.train_wrappers or settings.atari):
            inner = env
            env = self._wrap(OwnEpisodes(inner), "train_wrappers")
            env = gym.wrappers.TransformReward(env, np.sign) if settings.atari else env  # type: ignore[arg-type]
            if (env.observation_space, env.action_space) != (inner.observation_space, inner.action_space):
                raise SettingError("env.train_wrappers", "these change a space, so they belong in env.wrappers")
        if (settings.frame_stack or 1) > 1:
            with blame("env.frame_stack"):
                # The stack keeps references, and an environment may change its array in place.
                env = gym.wrappers.TransformObservation(env, copy.deepcopy, None)
                env = gym.wrappers.FrameStackObservation(env, settings.frame_stack or 1)
        return env

    def _wrap(self, env: gym.Env, section: str) -> gym.Env:
        for index, item in enumerate(getattr(self.settings, section)):
            key, (name, arguments) = f"env.{section}.{index}", name_and_arguments(item)
            with blame(key):
                wrapper = self.code.attribute(name if "." in name or ":" in name else f"gymnasium.wrappers.{name}")
                _check_arguments(key, wrapper, arguments, skip=1)
                env = wrapper(env, **copy.deepcopy(arguments))
        return env


def is_ale(registration: EnvSpec) -> bool:
    return "ale_py" in str(registration.entry_point)


def _nearest(name: str) -> str:
    versions = sorted(each for each in gym.registry if each.rpartition("-v")[0] == name.partition("-v")[0])
    hint = f"did you mean '{versions[-1]}'?" if versions else suggest(name, gym.registry)
    return hint if hint.endswith("?") else f"one from another package is package:{name}, and your own is file.py:Class"


def layers(env: Any) -> Iterator[gym.Env]:
    """The wrappers from the outside in, and then the environment."""
    yield env
    while isinstance(env, gym.Wrapper):
        env = env.env
        yield env


def method(env: gym.Env, name: str) -> Callable[..., Any] | None:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def find_layout(env: gym.Env, settings: EnvSettings) -> Layout:
    for layer in layers(env):
        if isinstance(layer, _RUNNING_STATISTICS):
            raise SettingError(
                "env.train_wrappers" if type(layer).__name__ in str(settings.train_wrappers) else "env.wrappers",
                f"the statistics of {type(layer).__name__} would miss evaluation, resume and export; "
                "use agent.normalize in its place",
            )
    masked = False
    if settings.action_mask:
        masks = method(env, "action_masks")
        masked = masks is not None
        if masked and not callable(masks):
            raise SettingError("env.id", "action_masks should be a method that returns the mask")
        with suppress(Exception):  # the run meets the same error, and records it
            masked = masked or "action_mask" in env.reset(seed=0)[1]
    with blame("env.id"):
        return Layout(env.observation_space, env.action_space, masked, settings.frame_stack or 1)
