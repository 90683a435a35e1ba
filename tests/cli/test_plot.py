import json
from pathlib import Path

import pytest
from analysis.fake_runs import make_group, rlrun

NAME = r"_[bold] $\bad$ 5%"  # matplotlib hides a label that starts with _, and parses what is between $s


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_group(Path("results/a"), [100, 300])
    make_group(Path("results/b"), [50], {"label": NAME}, every=0)


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_the_same_runs_give_the_same_file(ending, start):
    for name in ("first", "new/second"):
        rlrun("plot", "--out", f"{name}.{ending}")
    content = Path(f"first.{ending}").read_bytes()
    assert content.startswith(start)
    assert content == Path(f"new/second.{ending}").read_bytes()


@pytest.mark.parametrize("arguments", [[], ["--profile"], ["--metric", "length"]])
def test_names_stay_text(arguments):
    assert NAME in rlrun("plot", *arguments).stdout
    rlrun("plot", *arguments, "--out", "plot.svg")
    assert NAME in Path("plot.svg").read_text()


def test_any_metric_against_seconds():
    line = json.loads(rlrun("plot", "--metric", "entropy/move", "--x", "seconds", "--json").stdout)["lines"][0]
    assert (line["x"], line["y"]) == (list(range(3, 11)), [n / 10 for n in range(3, 11)])


def test_groups_that_are_not_drawn_are_named():
    result = rlrun("plot", "--top", 1)
    assert NAME in result.stderr
    assert NAME not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out plot.jpg", ".png, .svg or .pdf"),
        ("--out results/a/seed-0/run.json/plot.png", "cannot be written"),
        ("--metric entropy", "did you mean 'entropy/move'"),
        ("--at 500", "--profile"),
        ("--profile --x seconds", "takes no"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in rlrun("plot", *arguments.split(), status=2).stderr
