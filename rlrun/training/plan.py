"""From a spec as the user gave it, to one in which every setting is checked and resolved."""

import hashlib
import importlib
from dataclasses import dataclass, replace
from inspect import get_annotations
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from rlrun import backend, schedules
from rlrun.agents import BUILT_IN
from rlrun.envs.making import Recipe, blame, find_layout, is_ale
from rlrun.errors import InputError, SettingError, suggest
from rlrun.spaces import Layout
from rlrun.spec import code as user_code
from rlrun.spec import text
from rlrun.spec.code import Code
from rlrun.spec.document import Document, merge
from rlrun.spec.model import NO_ENV, EnvSettings, Spec, flatten, name_and_arguments
from rlrun.spec.settings import Schedule, validate
from rlrun.training.evaluation import evaluation_settings
from rlrun.training.warm_start import find_weights

if TYPE_CHECKING:
    from rlrun.agents.agent import Agent
    from rlrun.envs.compiled import Twin


@dataclass(frozen=True)
class Plan:
    spec: Spec
    """Resolved, and still referring to the user's own files."""
    code: Code
    layout: Layout
    agent: type[Agent]
    has_env: bool
    """A `Learner` may have none."""
    twin: Twin | None = None
    time_limit: int | None = None
    first_weights: bytes | None = None
    """Those of `start_from`, as a safetensors file."""

    @property
    def settings(self) -> Any:
        return self.spec.agent

    @property
    def count(self) -> int:
        return self.spec.env.count or 1

    @property
    def cycle(self) -> int:
        """Environment steps in a cycle."""
        return self.count * self.settings.horizon

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.spec.env, self.code)

    @property
    def eval_recipe(self) -> Recipe:
        return Recipe(evaluation_settings(self.spec.env, self.spec.eval), self.code)

    def files(self) -> dict[str, bytes]:
        """What a run's folder must hold for its `spec.yaml` to repeat it, by path."""
        files = {f"{user_code.FOLDER}/{name}": file.read_bytes() for name, file in sorted(self.code.files.items())}
        return files | ({self._weights_file: self.first_weights} if self.first_weights else {})

    @property
    def _weights_file(self) -> str:
        return f"start/{hashlib.sha256(self.first_weights or b'').hexdigest()[:12]}.safetensors"

    def code_hash(self) -> str | None:
        sources = [(name, file.read_bytes().splitlines()) for name, file in sorted(self.code.files.items())]
        return hashlib.sha256(repr(sources).encode()).hexdigest()[:16] if sources else None

    def stored(self) -> dict[str, Any]:
        """The content of `spec.yaml`, which refers to the copies in the run's folder."""
        data = self.spec.model_dump()
        data["agent"]["type"] = user_code.stored(data["agent"]["type"])
        data["start_from"] = self._weights_file if self.first_weights else None
        for section in (data["env"], data["eval"]["env"]):
            if "id" in section:
                section["id"] = user_code.stored(section["id"])
            for key in section.keys() & {"wrappers", "train_wrappers"}:
                pairs = map(name_and_arguments, section[key])
                section[key] = [{user_code.stored(name): own} if own else user_code.stored(name) for name, own in pairs]
        return data


def find_agent(name: str, code: Code) -> type[Agent]:
    if ":" not in name and name not in BUILT_IN:
        hint = f"name the class too, as in {name}:MyAgent" if name.endswith(".py") else suggest(name, BUILT_IN)
        raise SettingError("agent.type", f"there is no agent '{name}'; {hint}")
    backend.import_tensorflow()
    with blame("agent.type"):
        agent = code.attribute(BUILT_IN.get(name, name))
    if not (isinstance(agent, type) and issubclass(agent, importlib.import_module("rlrun.agents.agent").Agent)):
        raise SettingError("agent.type", f"{name} is not a subclass of rlrun.agents.agent.Agent")
    return agent


def _check_actions(name: str, agent: type[Agent], layout: Layout, code: Code) -> None:
    kinds = {part.kind for part in layout.actions}
    if not kinds <= set(agent.action_kinds):
        suited = [each for each in BUILT_IN if kinds <= set(find_agent(each, code).action_kinds)]
        raise SettingError(
            "agent.type",
            f"{name} takes only {' and '.join(agent.action_kinds)} actions, and the action space is "
            f"{layout.action_space}; these agents suit it: {', '.join(suited)}",
        )


def agent_settings(agent: type[Agent], given: dict[str, Any], layout: Layout, count: int, budget: int) -> Any:
    """What the user gave or declared, over the agent's defaults for this task, over rlrun's declared ones."""
    from rlrun.agents.agent import Task

    fields = agent.Settings.model_fields
    declared = agent.Settings.model_construct(type="").model_dump(
        include={name for name in fields if not fields[name].is_required()}
    )
    if agent.defaults.__module__.startswith("rlrun."):  # which knows nothing of a subclass's own defaults
        own = [kind for kind in agent.Settings.__mro__ if not kind.__module__.startswith("rlrun.")]
        given = merge({name: declared[name] for kind in own for name in declared.keys() & get_annotations(kind)}, given)
    first = validate(agent.Settings, merge(declared, given), "agent")
    defaults = merge(declared, agent.defaults(first, Task(layout, count, budget, given.keys())))
    settings = validate(agent.Settings, merge(defaults, given), "agent")
    return schedules.replace_numbers(
        settings,
        lambda _, value: (
            value.model_copy(update={"over": value.over or budget}) if isinstance(value, Schedule) else value
        ),
    )


def _resolve_env(settings: EnvSettings, code: Code) -> tuple[EnvSettings, Layout, gym.envs.registration.EnvSpec]:
    registration = Recipe(settings, code).registration()
    atari = settings.atari
    if atari is None:
        screen = (registration.kwargs | settings.kwargs).get("obs_type", "rgb") != "ram"
        atari = is_ale(registration) and screen and "AtariPreprocessing" not in str(settings.wrappers)
    settings = settings.model_copy(update={"atari": atari, "frame_stack": settings.frame_stack or (4 if atari else 1)})
    with Recipe(settings, code).make(training=True) as env:
        layout = find_layout(env, settings)
    return settings, layout, registration


def _resolve_eval_env(spec: Spec, code: Code, layout: Layout) -> Spec:
    """Checks `eval.env`, and puts its lists in their long form."""
    try:
        recipe = Recipe(evaluation_settings(spec.env, spec.eval), code)
        with recipe.make() as env:
            layout.check_fits(find_layout(env, recipe.settings))
    except SettingError as error:
        raise SettingError(f"eval.{error.key}", error.problem) from None
    lists = recipe.settings.model_dump(include=spec.eval.env.keys() & {"wrappers", "train_wrappers"})
    return spec.model_copy(update={"eval": spec.eval.model_copy(update={"env": spec.eval.env | lists})})


def _find_twin(spec: Spec, registration: Any) -> Twin | None:
    from rlrun.envs.compiled import find_twin

    env = spec.env
    original = str(registration.entry_point).startswith("gymnasium.envs.") and not registration.additional_wrappers
    twin = find_twin(registration.id, registration.kwargs | env.kwargs) if original else None
    needs = {
        "wrappers": env.wrappers,
        "train_wrappers": env.train_wrappers,
        "info": env.info,
        "frame_stack": env.frame_stack != 1,
    }
    obstacles = [f"env.{name}" for name, value in needs.items() if value]
    if env.backend == "compiled" and (twin is None or obstacles):
        cause = f"a compiled environment takes no {obstacles[0]}" if twin else f"{env.id} has no compiled twin"
        cause += " for these kwargs" * bool(env.kwargs and not twin)
        raise SettingError("env.backend", f"it is 'compiled', and {cause}; set env.backend=auto")
    return None if obstacles or env.backend == "gymnasium" else twin


def _default_threads(settings: Any) -> int:
    """A second thread pays for convolutions, and for wide layers on large batches."""
    layers = [
        *getattr(settings, "network", []),
        *(each for own in getattr(settings, "branches", {}).values() for each in own),
    ]
    widths = [each if isinstance(each, int) else name_and_arguments(each)[1].get("units", 0) for each in layers]
    widest = max((width for width in widths if isinstance(width, int)), default=0)
    heavy = "conv" in str(layers).lower() or widest**2 * getattr(settings, "batch_size", 1) >= 256**3
    return 2 if heavy else 1


def _label(given: dict[str, Any]) -> str:
    name = given["type"].rpartition(":")[2]
    others = [f"{key}={text.dump_yaml(value, flow=True)}" for key, value in sorted(flatten(given)) if key != "type"]
    return " ".join([name, *others])


def _check_driven(spec: Spec) -> None:
    env = spec.env
    unused = {"train_wrappers": env.train_wrappers, "workers": env.workers, "frame_stack": (env.frame_stack or 1) > 1}
    for name, value in unused.items():
        if value:
            raise SettingError(f"env.{name}", "a Learner's simulator steps itself, so this would have no effect")
    if env.id == NO_ENV and spec.stop.reward is not None:
        raise SettingError("stop.reward", "this needs evaluations, and so an env.id to evaluate on")


def _default_name(spec: Spec, agent: str) -> str:
    env = "learner" if spec.env.id == NO_ENV else spec.env.id
    return f"{env.rpartition(':')[2].rpartition('/')[2]}-{agent.rpartition(':')[2]}"


def prepare(document: Document, first_budget: int | None = None, layout: Layout | None = None) -> Plan:
    """Raises `InputError` for whatever is wrong, and writes nothing.

    Defaults that follow the budget use `first_budget`, so that a run that is extended keeps them.
    A `Learner` gives its own `layout`. TensorFlow is imported, but not yet started.
    """
    with document.blamed():
        return _prepare(document, first_budget, layout)


def _prepare(document: Document, first_budget: int | None, layout: Layout | None) -> Plan:
    spec, code = validate(Spec, document.data), Code(document.base)
    given, budget, registration = spec.agent.model_dump(), first_budget or spec.steps, None
    given["type"] = name = given["type"] if ":" in given["type"] else given["type"].lower()
    has_env, driven = spec.env.id != NO_ENV, layout is not None
    if driven:
        _check_driven(spec)
    if has_env:
        env, own_layout, registration = _resolve_env(spec.env, code)
        if layout is not None:
            layout.check_fits(own_layout)
        spec, layout = spec.model_copy(update={"env": env}), layout or own_layout
        if spec.eval.env:
            spec = _resolve_eval_env(spec, code, own_layout)
    elif layout is None:
        raise InputError("this spec has no environment: its run is driven by rlrun.Learner")

    agent = find_agent(name, code)
    _check_actions(name, agent, layout, code)
    count = spec.env.count or agent.environments
    if spec.env.workers > count:
        raise SettingError("env.workers", f"{spec.env.workers} is more than env.count, {count}; raise that too")
    settings = agent_settings(agent, given, layout, count, budget)
    if spec.steps < count * settings.horizon:
        raise SettingError(
            "steps",
            f"{spec.steps:,} is less than one cycle of env.count × agent.horizon = {count} × {settings.horizon} "
            f"= {count * settings.horizon:,} steps; raise it, or lower one of those",
        )
    twin = None if driven else _find_twin(spec, registration)
    resolved = {
        "name": spec.name or _default_name(spec, name),
        "label": spec.label or _label(given),
        "threads": spec.threads or _default_threads(settings),
        "env": spec.env.model_copy(update={"count": count, "backend": "compiled" if twin else "gymnasium"}),
        "agent": settings,
        "eval": spec.eval.model_copy(
            update={"every": schedules.round_period(budget / 10) if spec.eval.every is None else spec.eval.every}
        ),
        "log": spec.log.model_copy(update={"every": spec.log.every or schedules.round_period(budget / 100)}),
    }
    plan = Plan(spec.model_copy(update=resolved), code, layout, agent, has_env, twin)
    return replace(
        plan,
        time_limit=spec.env.max_episode_steps or (registration.max_episode_steps if registration else None),
        first_weights=find_weights(document.base, spec.start_from) if spec.start_from else None,
    )
