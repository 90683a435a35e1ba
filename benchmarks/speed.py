"""Measures rlrun beside its peers, and prints the medians. Run it on an otherwise idle machine."""

import argparse
import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

from measure import MeasurementError, measure
from rich import box
from rich.console import Console
from rich.table import Column, Table
from workloads import DEFAULT, WORKLOADS, Workload

UNITS = {"steady": "steps/s", "sweep": "steps/s", "race": "seconds", "score": "reward"}

Samples = dict[str, list[float]]  # by runner: "rlrun", a peer, or "bare"


def runners(workload: Workload, only: str | None) -> list[str]:
    others = [*workload.peers, *(["bare"] if workload.bare else [])]
    return {None: ["rlrun", *others], "rlrun": ["rlrun"], "peers": others}[only]


def ratio(workload: Workload, medians: dict[str, float]) -> float | None:
    """How many times as fast as the faster peer rlrun is. It takes every peer to know which that is."""
    if workload.kind == "score" or not workload.peers or not {"rlrun", *workload.peers} <= set(medians):
        return None
    peers = [medians[peer] for peer in workload.peers]
    value = min(peers) / medians["rlrun"] if workload.kind == "race" else medians["rlrun"] / max(peers)
    return value if math.isfinite(value) else None


def summarize(name: str, samples: Samples) -> dict[str, Any]:
    workload = WORKLOADS[name]
    medians = {runner: statistics.median(values) for runner, values in samples.items()}
    unit = UNITS[workload.kind]
    return {"unit": unit, "ratio": ratio(workload, medians), "medians": medians, "samples": samples}


def figure(value: float | None) -> str:
    if value is None:
        return ""
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


def print_table(results: dict[str, dict[str, Any]]) -> None:
    figures = [Column(header, justify="right") for header in ("rlrun", "peers", "bare", "ratio")]
    table = Table("workload", "unit", *figures, "first / target / goal", box=box.MARKDOWN)
    for name, result in results.items():
        workload, medians = WORKLOADS[name], result["medians"]
        table.add_row(
            f"{name}: {workload.title}",
            result["unit"],
            figure(medians.get("rlrun")),
            ", ".join(f"{peer} {figure(medians[peer])}" for peer in workload.peers if peer in medians),
            figure(medians.get("bare")),
            "" if result["ratio"] is None else f"{result['ratio']:.2f}×",
            workload.aims,
        )
    Console(width=160).print(table)


def write_json(path: Path, results: dict[str, dict[str, Any]]) -> None:
    """JSON has no infinity, so a score that was never reached is null."""
    plain = json.loads(json.dumps(results), parse_constant=lambda _: None)
    path.write_text(json.dumps(plain, indent=2) + "\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {', '.join(WORKLOADS)}")
    parser.add_argument("names", nargs="*", default=DEFAULT, metavar="WORKLOAD", help="default: W1 to W9 and the races")
    parser.add_argument("--repeats", type=int, default=3, help="measurements of each, default 3")
    parser.add_argument("--seed", type=int, default=0, help="the first repeat's seed; the others count up")
    parser.add_argument("--only", choices=["rlrun", "peers"], help="measure one side")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement here")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in WORKLOADS]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    if options.repeats < 1 or options.seed < 0:
        parser.error("--repeats should be at least 1, and --seed at least 0")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json: {options.json} should be a file in a folder that exists")
    return options


def main() -> int:
    options = parse_arguments()
    samples: dict[str, Samples] = {name: {} for name in options.names}
    # The sides alternate within a repeat, so that a slow spell of the machine falls on both.
    schedule = [
        (name, runner, seed)
        for seed in range(options.seed, options.seed + options.repeats)
        for name in samples
        for runner in runners(WORKLOADS[name], options.only)
    ]
    status = 0
    for name, runner, seed in schedule:
        print(f"{name}, {runner}, seed {seed}: ", end="", file=sys.stderr, flush=True)
        try:
            value = measure(name, runner, seed)
        except MeasurementError as error:
            print(f"failed: {error}", file=sys.stderr)
            status = 1
        except KeyboardInterrupt:
            status = 130
            break
        else:
            print(figure(value), file=sys.stderr)
            samples[name].setdefault(runner, []).append(value)
    results = {name: summarize(name, each) for name, each in samples.items()}
    print_table(results)
    if options.json:
        write_json(options.json, results)
    return status


if __name__ == "__main__":
    sys.exit(main())
