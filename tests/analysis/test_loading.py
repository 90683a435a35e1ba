import pytest
from analysis.fake_runs import make_group, make_monitor, make_run

import rlrun
from rlrun.analysis.loading import find_runs
from rlrun.errors import InputError


def test_tables_carry_the_settings(tmp_path):
    make_group(tmp_path / "a", [100, 200])
    make_group(tmp_path / "b", [300], {"agent.gamma": 0.9})
    runs = rlrun.load_runs(tmp_path)
    assert runs.summary[["label", "seed", "score"]].values.tolist() == [
        ["a", 0, 100],
        ["a", 1, 200],
        ["b", 0, 300],
    ]
    final = runs.evals.query("kind == 'final'")
    assert final.groupby("agent.gamma")["reward"].mean().to_dict() == {0.9: 300, 0.99: 150}
    assert runs.episodes.groupby("agent.network").size().to_dict() == {"[64,64]": 30}
    assert runs.metrics["entropy/move"].count() == 3 * 8


def test_the_search_finds_each_run_once(tmp_path):
    for name in ("sweep/trial-10", "sweep/trial-2", "sweep/trial-2/code/inner", ".hidden/run"):
        make_run(tmp_path / name)
    (tmp_path / "sweep/spec.yaml").write_text("steps: 1")
    (tmp_path / "sweep/up").symlink_to(tmp_path)
    runs = find_runs([tmp_path, tmp_path / "sweep"])
    assert ([result.path.name for result in runs.results], runs.problems) == (["trial-2", "trial-10"], [])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("run.json", '{"format": 1, "sta', "cannot be read"),
        ("run.json", '{"status": "COMPLETED"}', "not written by rlrun"),
        ("run.json", '{"format": 99, "status": "finished"}', "upgrade"),
        ("run.json", '{"format": 1, "status": "finished", "steps": "many"}', "steps should be a number"),
        ("run.json", None, "no run.json"),
        ("spec.yaml", None, "No such file"),
        ("spec.yaml", "steps: 5", "no env.id"),
    ],
)
def test_a_damaged_folder_is_named_and_the_rest_load(tmp_path, file, content, cause):
    make_run(tmp_path / "good")
    path = make_run(tmp_path / "bad") / file
    path.write_text(content) if content else path.unlink()
    with pytest.warns(UserWarning, match=f"bad.*{cause}"):
        assert rlrun.load_runs(tmp_path).summary["run"].tolist() == [str(tmp_path / "good")]


def test_a_half_written_row_of_a_live_run_is_left_out(tmp_path):
    run = make_run(tmp_path / "run", steps=500, status="running")
    with (run / "episodes.csv").open("a") as file:
        file.write("600,0,5,100,60.0,truncated,6")
    (run / "evals.csv").write_text("step,du")
    runs = rlrun.load_runs(run)
    assert (runs.episodes["step"].max(), len(runs.evals), runs.problems) == (500, 0, [])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + ",,,,,,\n",
        lambda text: text.replace("\n1000,", "\n1.00E+03,"),
        lambda text: "\n".join(sorted(text.splitlines(), reverse=True)),
    ],
)
def test_a_table_saved_by_a_spreadsheet_reads_the_same(tmp_path, save):
    path = make_run(tmp_path / "run", 100) / "episodes.csv"
    path.write_bytes(save(path.read_text()).encode())
    episodes = rlrun.load_runs(tmp_path).episodes
    assert episodes[["step", "reward"]].values.tolist() == [[100 * n, 10 * n] for n in range(1, 11)]


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: text.replace(",", ";").encode(), "commas between"),
        (lambda text: text.replace(".", ",").encode(), "decimal commas"),
        (lambda text: text.replace("\n1000,", '\n"1,000",').encode(), "line 11: step is '1,000'"),
        (lambda text: text.replace(",20.0,", ",,").encode(), "line 3: reward is empty"),
        (lambda text: text.replace(",20.0,", ",inf,").encode(), "line 3: reward is 'inf'"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_gets_its_cause_named(tmp_path, save, cause):
    make_run(tmp_path / "good")
    path = make_run(tmp_path / "bad", 100) / "episodes.csv"
    path.write_bytes(save(path.read_text()))
    with pytest.warns(UserWarning, match=cause):
        assert set(rlrun.load_runs(tmp_path).episodes["run"]) == {str(tmp_path / "good")}


def test_parallel_monitor_files_are_one_run_in_the_order_of_time(tmp_path):
    make_monitor(tmp_path / "ppo_1/0.monitor.csv", [1, 3], length=10, start=100, gap=2)
    make_monitor(tmp_path / "ppo_1/1.monitor.csv", [2, 4], length=20, start=101, gap=2)
    episodes = rlrun.load_runs(tmp_path).episodes
    assert episodes[["step", "reward", "seconds"]].values.tolist() == [
        [10, 1, 2],
        [30, 2, 3],
        [40, 3, 4],
        [60, 4, 5],
    ]


@pytest.mark.parametrize("folder", ["ppo", "ppo_2", "ppo/2", "ppo/seed2", "ppo-seed-2", "ppo/CartPole-v1_2"])
def test_a_monitor_folder_names_its_method(tmp_path, folder):
    make_monitor(tmp_path / folder / "monitor.csv", [1])
    assert rlrun.load_runs(tmp_path).summary["label"].tolist() == ["ppo (SB3)"]


def test_a_monitor_header_that_a_spreadsheet_has_quoted(tmp_path):
    (tmp_path / "monitor.csv").write_text('"#{""t_start"": 5"," ""env_id"": ""Maze-v0""}",\nr,l,t\n7,3,1\n')
    assert rlrun.load_runs(tmp_path).episodes[["env.id", "reward"]].values.tolist() == [["Maze-v0", 7]]


def test_no_runs_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        rlrun.load_runs(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        rlrun.load_runs(tmp_path / "typo")
