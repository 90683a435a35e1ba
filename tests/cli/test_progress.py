import io
from pathlib import Path

from rich.console import Console
from rich.live import Live
from sweep.fake_sweeps import document, fake_sweep

from rlrun.cli import progress, sweep_progress
from rlrun.training.options import Progress

SPEC = {"name": "[bold]a", "seed": 0, "agent": {"type": "ppo"}, "env": {"id": "E", "count": 2, "backend": "compiled"}}


def screen(live):
    console = Console(file=io.StringIO(), width=80)
    console.print(live.renderable)
    return console.file.getvalue()


def test_a_sparkline_spans_its_values():
    assert progress.sparkline([-7, 0, -4]) == "▁█▄"
    assert progress.sparkline([2, 2]) == "▁▁"


def test_a_log_gets_a_line_for_each_tenth(capsys):
    lines = progress.Lines()
    for step in range(1, 101):
        lines.update(Progress(step * 10, 1000, step / 100, None, None, None))
    printed = capsys.readouterr().err.splitlines()
    assert len(printed) == 10
    assert printed[4].startswith("step 500 of 1,000") and printed[4].endswith("1,000 steps/s, 0.5 s left")


def test_the_panel_keeps_a_name_as_text():
    live = Live(console=Console(file=io.StringIO()))
    panel = progress.Panel(live)
    panel.start(Path("run"), SPEC)
    panel.update(Progress(250, 1000, 1.0, 20.0, -3.5, None))
    assert all(text in screen(live) for text in ("[bold]a", "25%", "-3.5"))


def test_the_leaderboard_shows_the_best_first_with_the_runs_under_way(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_progress, "_DRAW_SECONDS", 0)
    sweep = fake_sweep(document({"x": [0.9, 0.3, 0.5], "notes": ["[/bold]"]}), tmp_path)
    live = Live(console=Console(file=io.StringIO()))
    panel = sweep_progress.Panel(live)
    panel.start(sweep)
    panel.tick({"first": Progress(1234, 2000, 1.0, 5.0, 6.0, 7.0), "second": None})
    rows = [line.split() for line in screen(live).splitlines()]
    assert [row[0] for row in rows if "[/bold]" in row] == ["1", "2", "0"]
    assert rows[-2][-3:] == ["1,234", "6", "7"]
    assert rows[-1] == ["second", "starting"]
