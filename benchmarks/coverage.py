"""How often the 95% interval holds the true interquartile mean, and how often equals get a verdict.

python benchmarks/coverage.py [--trials 2000]
"""

import argparse

import numpy as np
from scipy import stats

from rlrun.analysis.statistics import bootstrap, verdict

SEEDS = (3, 5, 10, 20)
LAWS = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed (log-normal)": lambda random, n: random.lognormal(size=n),
    "3 runs in 10 fail": lambda random, n: random.normal(size=n) + 10 * (random.random(n) > 0.3),
    "half reach a ceiling": lambda random, n: np.minimum(random.normal(size=n), 0),
}


def holds(strata: list[np.ndarray], truth: float) -> bool:
    low, high = bootstrap(strata)
    return bool(low <= truth <= high)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials, random = range(parser.parse_args().trials), np.random.default_rng(1)

    def report(name: str, shares: list[float]) -> None:
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)

    print(f"Coverage at {SEEDS} seeds")
    for name, law in LAWS.items():
        truth = stats.trim_mean(law(random, 4_000_000), 0.25)
        report(name, [np.mean([holds([law(random, n)], truth) for _ in trials]) for n in SEEDS])
    means = np.linspace(-1, 1, 3)  # symmetric, so the truth is 0
    shares = [np.mean([holds([random.normal(m, size=n) for m in means], 0) for _ in trials]) for n in SEEDS]
    report("normal, over 3 environments", shares)

    print("`better` or `worse` for two groups that are the same")
    for name, law in LAWS.items():
        verdicts = [[verdict([(law(random, n), law(random, n))]) for _ in trials] for n in SEEDS]
        report(name, np.isin(verdicts, ["better", "worse"]).mean(1).tolist())


if __name__ == "__main__":
    main()
