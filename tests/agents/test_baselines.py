from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

BOUNDS = {
    "env.id": f"{Path(__file__).with_name('agent_probes.py')}:Bounds",
    "env.info": ["n", "x0", "x1", "x2", "x3", "x4"],
    "steps": 2048,
    "eval.episodes": 500,
}


@pytest.mark.parametrize("name", ["episodes", "evals"])
def test_random_has_the_natural_law_of_each_kind_of_bound_also_in_evaluation(train, name):
    rows = pd.read_csv(train(BOUNDS | {"agent": "random"}).path / f"{name}.csv")
    laws = [(rows["info.x0"], stats.uniform(2, 2)), (rows["info.x1"], stats.expon(1))]
    laws += [(-rows["info.x2"], stats.expon(1)), (rows["info.x3"], stats.norm())]
    for values, law in laws:
        assert stats.kstest(values, law.cdf).pvalue > 1e-4
    assert set(rows["info.x4"]) == {3}
    counts = rows["info.n"].value_counts()
    assert set(counts.index) == {1, 3, 4}
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (None, [1, 2, 1, -1, 0, 3]),
        ({"n": 4, "x": [2.5, 7, -2, 0.5, 3]}, [4, 2.5, 7, -2, 0.5, 3]),
        ({"n": 2}, [1, 2, 1, -1, 0, 3]),  # which the mask forbids
    ],
)
def test_constant_repeats_its_action(train, action, expected):
    rows = pd.read_csv(train(BOUNDS | {"agent": "constant", "agent.action": action}).path / "episodes.csv")
    assert rows.filter(like="info.").drop_duplicates().to_numpy().tolist() == [expected]
