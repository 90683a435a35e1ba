"""Evaluating a saved policy, as `rlrun eval` does."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlrun.envs.making import Recipe, blame, find_layout
from rlrun.errors import InputError, SettingError, needs_extra
from rlrun.runs.folder import Run
from rlrun.spec.code import Code
from rlrun.spec.document import Document
from rlrun.spec.model import NO_ENV, Spec, is_under
from rlrun.spec.settings import validate
from rlrun.training.evaluation import Episode, Evaluator, episode_seeds, evaluation_settings
from rlrun.training.saved_policy import SavedPolicy

_TRAINING_ONLY = ("env.train_wrappers", "env.count", "env.workers", "env.timeout", "env.backend", "eval.every")
_VIDEO_ENDINGS = (".mp4", ".gif", ".mkv", ".mov", ".avi")


def _settings(run: Run, overrides: Mapping[str, Any]) -> Spec:
    """The run's spec, with `env` as in its evaluations and then overridden."""
    for key in overrides:
        if not is_under(key, ("env", "eval", "seed")):
            raise SettingError(key, "only settings of env and eval can change when a saved policy is scored")
        if is_under(key, _TRAINING_ONLY):
            raise SettingError(key, "this is for training only, and would not change the score")
    of_env = {key: value for key, value in overrides.items() if is_under(key, ("env",))}
    others = {key: value for key, value in overrides.items() if key not in of_env}
    data = Document(run.spec, run.path).override(others).data
    spec = validate(Spec, data)
    evaluated = Document(data | {"env": evaluation_settings(spec.env, spec.eval).model_dump()}, run.path)
    if evaluated.override(of_env).data["env"].get("id") != evaluated.data["env"]["id"]:
        evaluated = evaluated.override({"env.kwargs": {}})  # they were the other environment's
    return validate(Spec, evaluated.override(of_env).data)


def _drawing(recipe: Recipe) -> tuple[Recipe, float]:
    """The same environment in the mode that draws pictures, and how many of them make a second."""
    kwargs = recipe.settings.kwargs | {"render_mode": "rgb_array"}
    recipe = Recipe(recipe.settings.model_copy(update={"kwargs": kwargs}), recipe.code)
    try:
        with blame("--video"), recipe.make() as env:
            env.reset(seed=0)
            if env.render() is None:
                raise InputError("its render method returns no picture")
    except SettingError as error:
        raise InputError(f"--video: the environment cannot draw with render_mode=rgb_array: {error.problem}") from None
    return recipe, env.metadata.get("render_fps") or 30


@contextmanager
def _film(path: Path, fps: float) -> Iterator[Callable[[gym.Env], Any]]:
    """A function that adds an environment's present picture to a video."""
    try:
        imageio = importlib.import_module("imageio.v2")
        importlib.import_module("imageio_ffmpeg")
    except ImportError:
        raise InputError(f"--video {needs_extra('video')}") from None
    options: dict[str, Any] = {"fps": fps, "macro_block_size": 2, "ffmpeg_log_level": "error"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with imageio.get_writer(path, **{"duration": 1000 / fps} if path.suffix.lower() == ".gif" else options) as writer:
        yield lambda env: writer.append_data(env.render())


def score(
    run: Run, overrides: Mapping[str, Any], best: bool = False, video: Path | None = None
) -> tuple[Spec, int, list[Episode]]:
    """The settings used, the policy's step and the episodes. By default those are the final evaluation's."""
    if video and video.suffix.lower() not in _VIDEO_ENDINGS:
        raise InputError(f"--video {video}: the name should end in one of {', '.join(_VIDEO_ENDINGS)}")
    saved, spec = SavedPolicy.load(run, best), _settings(run, overrides)
    if spec.env.id == NO_ENV:
        raise InputError(f"{run.path} was driven by rlrun.Learner and names no environment; give one with env=ID")
    recipe = Recipe(spec.env, Code(run.path.resolve()))
    with recipe.make() as env:
        saved.layout.check_fits(find_layout(env, spec.env))
    recipe, fps = _drawing(recipe) if video else (recipe, 0)
    evaluator = Evaluator(recipe, saved.layout, saved.actor(run), saved.model.carry_size, saved.model.noise_size)
    with _film(video, fps) if video else nullcontext(lambda _: None) as on_step:
        seeds = episode_seeds(spec.seed, spec.eval.episodes)
        return spec, saved.step, evaluator.play(saved.held, spec.eval.stochastic, seeds, saved.step, on_step)
