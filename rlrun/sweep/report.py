"""What a sweep has found, as plain data and as a spec. Nothing here runs the sweep's code."""

from collections import Counter
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.runs.files import write_atomically
from rlrun.spec.code import FOLDER
from rlrun.sweep.checking import map_texts
from rlrun.sweep.journal import own_files
from rlrun.sweep.search import distributions, quiet_optuna
from rlrun.sweep.trials import Sweep, Trial

MARK = "# The best trial of the sweep"
"""How a spec from `best` begins, which tells it from a file that should not be overwritten."""
FEWEST_FOR_IMPORTANCE = 8


def is_complete(sweep: Sweep) -> bool:
    trials = [*sweep.trials, *map(sweep.confirmation, sweep.leaders(1))]
    return len(sweep.trials) >= sweep.space.trials and all(trial.status != "unfinished" for trial in trials)


def counts(sweep: Sweep) -> dict[str, int]:
    found = Counter(trial.status for trial in sweep.trials)
    ended = {status: found[status] for status in ("finished", "pruned", "failed")}
    return ended | {"unfinished": sweep.space.trials - sum(ended.values())}


def trial_data(sweep: Sweep, trial: Trial) -> dict[str, Any]:
    return {
        "trial": trial.number,
        "status": trial.status,
        "parameters": sweep.space.values(trial.point),
        "value": trial.value,
        "score": trial.score,
        "scores": trial.figures("score"),
        "runs": [str(sweep.path / name) for name in trial.runs if name in trial.outcomes],
        "error": trial.error,
    }


def best_data(sweep: Sweep) -> dict[str, Any] | None:
    """The winner, with its figures on fresh seeds in `confirmation` once any such run has ended."""
    for winner in sweep.leaders(1):
        fresh = sweep.confirmation(winner)
        return trial_data(sweep, winner) | {"confirmation": trial_data(sweep, fresh) if fresh.outcomes else None}
    return None


def summary(sweep: Sweep) -> dict[str, Any]:
    return {
        "path": str(sweep.path),
        "status": "interrupted" if not is_complete(sweep) else "finished" if sweep.leaders(1) else "failed",
        "objective": sweep.settings.objective,
        "counts": counts(sweep),
        "best": best_data(sweep),
    }


def importance(sweep: Sweep) -> dict[str, float]:
    """Each parameter's share in what sets the best quarter of the trials apart (PED-ANOVA), largest first."""
    ranked = sweep.leaders(len(sweep.trials))
    if len(ranked) < FEWEST_FOR_IMPORTANCE or len(sweep.space.parameters) < 2:
        return {}
    keys = [(sweep.merit(trial), trial.score) for trial in ranked]
    if keys[0] == keys[-1]:
        return {}
    optuna, kinds, places = quiet_optuna(), distributions(sweep.space), {key: -i for i, key in enumerate(keys)}
    ranked += [trial for trial in sweep.trials if trial.status in ("pruned", "failed")]
    values = [places[key] for key in keys] + [-len(ranked)] * (len(ranked) - len(keys))
    study = optuna.create_study(direction="maximize")
    for trial, value in zip(ranked, values, strict=True):
        study.add_trial(optuna.create_trial(params=trial.point, distributions=kinds, value=value))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {key: float(share) for key, share in shares.items()}


def printed_spec(sweep: Sweep, winner: Trial) -> dict[str, Any]:
    """It names the sweep's copies of the user's files by absolute paths."""
    files, root = own_files(sweep.path), sweep.path.resolve()
    return map_texts(
        sweep.spec(winner.point).data, lambda text: f"{root}/{text}" if text.split(":")[0] in files else text
    )


def write_spec(sweep: Sweep, text: str, file: Path) -> list[Path]:
    """Writes a spec's text, and beside it the user's files, so that it outlives the sweep. Returns those."""
    files = {
        file.parent / name: content
        for name, content in own_files(sweep.path).items()
        if name.startswith(FOLDER) or name in text
    }
    if file.exists() and not (file.is_file() and file.read_bytes().startswith(MARK.encode())):
        raise InputError(f"{file} exists, and was not written by `rlrun best`; choose another name")
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"the spec needs {path}, which exists with other content; choose another folder")
    try:
        for path, content in (files | {file: text.encode()}).items():
            write_atomically(path, content)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}") from None
    return list(files)
