"""A folder of Stable-Baselines3 monitor files, one for each parallel environment, as a run."""

import csv
import json
import os
import re
from pathlib import Path

import pandas as pd

from rlrun.analysis.result import Result
from rlrun.analysis.tables import read_table
from rlrun.errors import InputError, suggest

ENDING = "monitor.csv"
UNKNOWN_ENV = "unknown"
_SEED = re.compile(r"(^|[-_ ])((seed|run|s)[-_= ]?)?\d+$", re.IGNORECASE)


def _header(file: Path) -> tuple[float, str]:
    """When the file was started, and on which environment."""
    try:
        with file.open(encoding="utf-8-sig") as lines:
            line = lines.readline(10_000).strip()
        if line.startswith('"'):  # a spreadsheet has taken the line for cells, and quoted them
            line = ",".join(next(csv.reader([line])))
        header = json.loads(line.removeprefix("#").rstrip(","))
        env = header.get("env_id")
        return float(header["t_start"]), UNKNOWN_ENV if env in (None, "None") else str(env)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise InputError(f'{file}: the first line should be a monitor\'s, #{{"t_start": …, "env_id": …}}') from None


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{ENDING}")) + list(folder.glob(ENDING))


def _episodes(folder: Path) -> pd.DataFrame:
    starts = {file: _header(file)[0] for file in _files(folder)}
    parts = []
    for index, (file, start) in enumerate(starts.items()):
        part = read_table(file, ("r", "l", "t"), growing=True, skip=1)
        part = part.rename(columns=lambda name: {"r": "reward", "l": "length"}.get(name, f"info.{name}"))
        seconds = part.pop("info.t") + (start - min(starts.values()))
        parts.append(part.assign(env=index, episode=range(len(part)), seconds=seconds))
    episodes = pd.concat(parts).sort_values("seconds", kind="stable", ignore_index=True)
    episodes.insert(0, "step", episodes["length"].cumsum())
    return episodes


class MonitorResult(Result):
    """It has training episodes only, and its budget is as far as they go."""

    def table(self, name: str) -> pd.DataFrame:
        return _episodes(self.path) if name == "episodes" else super().table(name)


def read_monitors(folder: Path) -> MonitorResult:
    headers = [_header(file) for file in _files(folder)]
    if len(envs := sorted({env for _, env in headers})) > 1:
        raise InputError(f"{folder} has monitor files of {' and '.join(envs)}; give each run its own folder")
    episodes = _episodes(folder)
    if episodes.empty:
        raise InputError(f"{folder}: its monitor files have no episodes")
    # Seeds of one method are ppo_1 and ppo_2, ppo/seed1 and ppo/seed2, or RL Zoo's ppo/CartPole-v1_1.
    place = folder.resolve()
    stem = _SEED.sub("", place.name)
    method = place.parent if stem in ("", envs[0]) else place.with_name(stem)
    settings = {
        "label": f"{method.name} (SB3)",
        "env.id": envs[0],
        "agent.type": "sb3",
        "folder": os.path.relpath(method),
    }
    steps, seconds = int(episodes["step"].iloc[-1]), float(episodes["seconds"].iloc[-1])
    return MonitorResult(folder, settings, "finished", steps, steps, seconds, record={"t_start": min(headers)[0]})


def rename_env(results: list[Result], env: str) -> None:
    """Puts the monitor files on an environment that they know by another name, or by none."""
    monitors = [result for result in results if isinstance(result, MonitorResult)]
    if len(named := sorted({result.env for result in monitors} - {UNKNOWN_ENV})) > 1:
        raise InputError(f"--monitor-env: the monitor files are of {' and '.join(named)}; give those of one")
    ours = {result.env for result in results if not isinstance(result, MonitorResult)}
    if ours and env not in ours:
        raise InputError(f"--monitor-env: no run is on '{env}'; {suggest(env, ours)}")
    for result in monitors:
        result.settings["env.id"] = env
