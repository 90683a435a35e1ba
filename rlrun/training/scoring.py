"""Evaluating a saved policy, as `rlrun eval` does."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlrun.envs.making import Recipe, blame, find_layout
from rlrun.errors import InputError, SettingError
from rlrun.runs.folder import Run
from rlrun.spec.code import Code
from rlrun.spec.document import Document
from rlrun.spec.model import NO_ENV, Spec, is_under
from rlrun.spec.settings import validate
from rlrun.training.evaluation import Episode, Evaluator, episode_seeds, evaluation_settings
from rlrun.training.saved_policy import SavedPolicy


def _settings(run: Run, overrides: Mapping[str, Any]) -> Spec:
    """The run's spec, with `env` as in its evaluations and then overridden."""
    for key in overrides:
        if not is_under(key, ("env", "eval", "seed")):
            raise SettingError(key, "only settings of env and eval can change when a saved policy is scored")
    document = Document(run.spec, run.path).override(
        {key: value for key, value in overrides.items() if not is_under(key, ("env",))}
    )
    spec = validate(Spec, document.data)
    document = Document(document.data | {"env": evaluation_settings(spec.env, spec.eval).model_dump()}, run.path)
    return validate(Spec, document.override(overrides).data)


@contextmanager
def _film(path: Path | None, env: Any) -> Iterator[Any]:
    """A function that adds the environment's present picture to a video, if there is to be one."""
    if path is None:
        yield lambda: None
        return
    try:
        imageio = importlib.import_module("imageio.v2")
        importlib.import_module("imageio_ffmpeg")
    except ImportError:
        raise InputError(
            "--video needs the extra 'video'; in rlrun's source folder, run: pip install '.[video]'"
        ) from None
    if path.suffix.lower() not in (".mp4", ".gif", ".mkv", ".mov", ".avi"):
        raise InputError(f"--video {path}: the name should end in .mp4, .gif, .mkv, .mov or .avi")
    with blame("--video"):
        env.reset(seed=0)
        if env.render() is None:
            raise InputError("this environment does not draw itself in the render mode rgb_array")
    path.parent.mkdir(parents=True, exist_ok=True)
    fps = env.metadata.get("render_fps") or 30
    options = (
        {"duration": 1000 / fps}
        if path.suffix.lower() == ".gif"
        else {"fps": fps, "macro_block_size": 2, "ffmpeg_log_level": "error"}
    )
    with imageio.get_writer(path, **options) as writer:
        yield lambda: writer.append_data(env.render())


def score(
    run: Run, overrides: Mapping[str, Any], best: bool = False, video: Path | None = None
) -> tuple[Spec, int, list[Episode]]:
    """The settings used, the policy's step and the episodes. By default those are the final evaluation's."""
    saved, spec = SavedPolicy.load(run, best), _settings(run, overrides)
    if spec.env.id == NO_ENV:
        raise InputError(f"{run.path} was driven by rlrun.Learner and names no environment; give one with env=ID")
    recipe, sizes = (
        Recipe(spec.env, Code(run.path.resolve())),
        (saved.model.carry_size, saved.model.noise_size),
    )
    evaluator = Evaluator(
        recipe, saved.layout, saved.actor(run), *sizes, **({"render_mode": "rgb_array"} if video else {})
    )
    with evaluator.env as env:
        with recipe.make() as probe:
            saved.layout.check_fits(find_layout(probe, spec.env))
        with _film(video, env) as add_frame:
            seeds = episode_seeds(spec.seed, spec.eval.episodes)
            return (
                spec,
                saved.step,
                evaluator.play(saved.held, spec.eval.stochastic, seeds, saved.step, add_frame),
            )
