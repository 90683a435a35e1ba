"""The spec's settings. Each agent declares its own beside its code."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SerializeAsAny

from rlrun.spec import schema
from rlrun.spec.settings import AnyCase, Count, ListOrOne, Positive, Settings, Whole

Summary = Literal[
    "reward", "distribution", "entropy", "action-value", "loss", "kl", "update-norm", "updates", "variables"
]

INCIDENTAL = (
    "name",
    "tags",
    "notes",
    "env.workers",
    "env.timeout",
    "checkpoint",
    "summaries",
    "log",
    "sweep",
)
"""Settings that change no result, so they neither split a group of runs nor block a resume."""


NO_ENV = "none"
"""The `env.id` of a run whose simulator drives a `Learner`."""


def _storable(value: Any) -> Any:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _storable(item)
    elif not isinstance(value, str | int | float | None):
        raise ValueError(f"should be plain data, which spec.yaml can hold, and has a {type(value).__name__}")
    return value


Argument = Annotated[Any, AfterValidator(_storable)]
"""Of someone else's constructor, which may well take infinity."""


def _named(item: Any) -> Any:
    if not (isinstance(item, str) or (isinstance(item, dict) and len(item) == 1)):
        raise ValueError(f"should be a name, or {{name: {{argument: value}}}}, not {item!r}")
    if isinstance(item, dict) and not isinstance(next(iter(item.values())), dict | None):
        raise ValueError(f"the arguments should be a mapping such as {{argument: value}}, in {item!r}")
    return item


Named = Annotated[str | dict[str, dict[str, Argument] | None], BeforeValidator(_named)]


def name_and_arguments(item: str | Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    if isinstance(item, str):
        return item, {}
    ((name, arguments),) = item.items()
    return name, dict(arguments or {})


class EnvSettings(Settings):
    """The environment. `env: ID` is short for `env: {id: ID}`."""

    id: str
    """A Gymnasium id, `package:Id-v0`, or `file.py:Class` relative to the spec."""
    kwargs: dict[str, Argument] = Field(default_factory=dict)
    """Arguments of the environment's constructor."""
    wrappers: Annotated[list[Named], ListOrOne] = Field(default_factory=list)
    """Wrappers, innermost first: `module.Class` or `file.py:Class`, alone or with arguments."""
    train_wrappers: Annotated[list[Named], ListOrOne] = Field(default_factory=list)
    """Wrappers for learning only. Tables and evaluation see the rewards from beneath them."""
    atari: bool | None = None
    """Skip 4 frames, scale to 84×84 grey and learn from the reward's sign. Default: on for ALE screens."""
    frame_stack: Count | None = None
    """How many of the latest observations the agent sees. Default: 1, or 4 with `atari`."""
    action_mask: bool = True
    """Obey the environment's action mask, if it gives one."""
    info: Annotated[list[str], ListOrOne] = Field(default_factory=list)
    """Keys of an episode's last `info`, which become `info.KEY` columns of both episode tables."""
    max_episode_steps: Count | None = None
    """A time limit, in place of the environment's own."""
    count: Annotated[Count, Field(le=65_536)] | None = None
    """Parallel environments. The agent chooses the default."""
    workers: Whole = 0
    """Processes that step the environments; 0 is this one."""
    timeout: Positive = 60.0
    """Seconds after which a worker that is still in one step counts as hung."""
    backend: Annotated[Literal["auto", "compiled", "gymnasium"], AnyCase] = "auto"
    """`compiled` or `gymnasium`. `auto` takes the compiled twin where one matches."""


class AgentChoice(Settings):
    """The agent's section, before the agent has been imported to check it."""

    model_config = ConfigDict(extra="allow")

    type: str
    """ppo, vpg, a2c, trpo, dqn, sac, td3, ddpg, random, constant, or `file.py:Class`."""


def _id_or_section(value: Any) -> Any:
    return {"id": value} if isinstance(value, str) else value


class EvalSettings(Settings):
    """Evaluation, which runs on Gymnasium's own environment and never changes training."""

    every: Whole | None = None
    """Steps between evaluations; 0 is only at the end. Default: a round tenth of the budget."""
    episodes: Count = 10
    """Episodes in each evaluation."""
    stochastic: bool = False
    """Sample actions as in training, in place of the deterministic ones."""
    max_episode_steps: Count | None = None
    """Where an episode is cut off. Default: the environment's time limit, or 10,000 without one."""
    env: Annotated[dict[str, Argument], BeforeValidator(_id_or_section, str | dict[str, Any])] = Field(
        default_factory=dict
    )
    """Settings of `env` that differ in evaluation, such as `kwargs`."""


class StopSettings(Settings):
    """Ending before the budget is spent."""

    reward: float | None = None
    """End once an evaluation's mean reward reaches this."""


class CheckpointSettings(Settings):
    """Saving the whole state, which also happens at the end and on a signal."""

    every: Whole = 0
    """Steps between checkpoints; 0 goes by the clock alone."""
    seconds: Positive = 180.0
    """The longest time between checkpoints."""
    keep_policies: bool = False
    """Keep the policy of every checkpoint, besides the last and the best."""
    keep_memory: bool = True
    """Keep a finished run's replay memory, so that the run can be extended."""


class LogSettings(Settings):
    """The rows of `metrics.csv`."""

    every: Count | None = None
    """Steps between rows. Default: a round hundredth of the budget."""


def _all_or_list(value: Any) -> Any:
    return list(get_args(Summary)) if value in ("all", ["all"]) else value


class Spec(Settings):
    """An experiment. Only `env`, `agent` and `steps` are required."""

    name: Annotated[str, Field(min_length=1)] | None = None
    """Names the folder under `results/`. Default: the spec file's stem."""
    label: str | None = None
    """Names the method in comparisons. Default: the agent's type and the agent settings given."""
    tags: Annotated[list[str], ListOrOne] = Field(default_factory=list)
    """Words of your own, which change nothing."""
    notes: str = Field(default_factory=str)
    """Free text, which changes nothing."""
    seed: Whole = 0
    """Seeds the weights, the noise and the environments."""
    device: Annotated[Literal["cpu", "gpu"], AnyCase] = "cpu"
    """Where learning runs: cpu or gpu."""
    threads: Annotated[Count, Field(le=1024)] | None = None
    """Threads for learning. They change the last bits of a result. Default: by the network's size."""
    steps: Count
    """The budget, in environment steps over all parallel environments."""
    start_from: str | None = None
    """A run whose latest weights this one starts from, relative to the spec."""
    env: EnvSettings
    agent: SerializeAsAny[AgentChoice]
    eval: EvalSettings = Field(default_factory=EvalSettings)
    stop: StopSettings = Field(default_factory=StopSettings)
    checkpoint: CheckpointSettings = Field(default_factory=CheckpointSettings)
    log: LogSettings = Field(default_factory=LogSettings)
    summaries: Annotated[list[Summary], ListOrOne, BeforeValidator(_all_or_list)] = ["reward", "entropy"]
    """Figures for `metrics.csv` and TensorBoard besides the losses: `all`, or some of reward, distribution,
    entropy, action-value, loss, kl, update-norm, updates and variables."""
    sweep: dict[str, Any] | None = Field(default=None, exclude=True)
    """The search that `rlrun sweep` makes; `rlrun train` ignores it."""

    @classmethod
    def _hint(cls, unknown: str, names: list[str]) -> str:
        homes = schema.homes(unknown)
        return f"did you mean {' or '.join(map(repr, homes))}?" if homes else super()._hint(unknown, names)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting of plain data with its dotted key."""
    for name, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def is_under(key: str, sections: tuple[str, ...]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)
