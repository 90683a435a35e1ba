import pytest
from analysis.fake_runs import make_run

from rlrun.analysis.groups import group_runs
from rlrun.analysis.loading import find_runs
from rlrun.analysis.notes import Notes


def groups(path, by=()):
    by_env = group_runs(find_runs([path]).results, notes := Notes(), by)
    sizes = [(group.name, len(group.results)) for peers in by_env.values() for group in peers]
    return sizes, "\n".join(notes.lines())


@pytest.mark.parametrize(
    "other",
    [
        {"settings": {"name": "x", "tags": ["y"], "notes": "z", "env.workers": 2, "checkpoint.every": 5}},
        {"every": 100},
        {"budget": 2000},
    ],
)
def test_what_does_not_split_a_group(tmp_path, other):
    make_run(tmp_path / "a")
    make_run(tmp_path / "b", seed=1, **other)
    assert groups(tmp_path)[0] == [("ppo", 2)]


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"settings": {"agent.gamma": 0.9}}, ["ppo gamma=0.99", "ppo gamma=0.9"]),
        ({"settings": {"env.kwargs.wind": True}}, ["ppo", "ppo env.kwargs.wind=true"]),
        ({"settings": {"label": "mine"}}, ["ppo", "mine"]),
        ({"code": "1f3a"}, ["ppo", "ppo code=1f3a"]),
    ],
)
def test_what_splits_a_group_is_in_its_name(tmp_path, other, names):
    make_run(tmp_path / "a")
    make_run(tmp_path / "b", **other)
    assert groups(tmp_path)[0] == [(name, 1) for name in names]


def test_a_schedule_that_follows_the_budget_does_not_split_a_group(tmp_path):
    extended, slower = (3000, 1000, 200), (1000, 1000, 300)
    for seed, (budget, first, over) in enumerate([(1000, 1000, 200), (2000, 2000, 400), extended, slower]):
        make_run(
            tmp_path / str(seed),
            seed=seed,
            budget=budget,
            first_budget=first,
            settings={"agent.rate.over": over},
        )
    assert groups(tmp_path)[0] == [("ppo rate.over=0.2×budget", 3), ("ppo rate.over=300", 1)]


def test_a_run_whose_settings_changed_on_the_way_is_named(tmp_path):
    make_run(tmp_path / "longer", resumes=[{"changes": {"steps": 1000}}])
    make_run(tmp_path / "slower", seed=1, resumes=[{"changes": {"agent.learning_rate": 1e-5}}])
    assert groups(tmp_path)[1].endswith(f"last ones: {tmp_path / 'slower'}")


def test_a_repeated_seed_counts_once_and_is_named(tmp_path):
    make_run(tmp_path / "crashed", steps=500, status="failed")
    make_run(tmp_path / "whole")
    sizes, notes = groups(tmp_path)
    assert sizes == [("ppo", 1)]
    assert f"{tmp_path / 'crashed'} (repeats {tmp_path / 'whole'})" in notes


def test_by_pools_the_other_settings_and_says_so(tmp_path):
    for index, (gamma, epochs) in enumerate([(0.9, 1), (0.9, 2), (0.5, 1)]):
        make_run(tmp_path / str(index), settings={"agent.gamma": gamma, "agent.epochs": epochs})
    sizes, notes = groups(tmp_path, ["agent.gamma"])
    assert sizes == [("gamma=0.9", 2), ("gamma=0.5", 1)]
    assert notes.endswith("differ in: agent.epochs")
