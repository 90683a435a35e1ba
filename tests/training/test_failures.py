"""An environment or a loss that goes wrong fails the run, with the cause and the step."""

import pytest
from run_folders import COMPILED, CYCLE, PPO, RECURRENT, assert_same, fault, on, rows, state

import rlrun
from rlrun.runs.folder import Run

# The 35th step of each of 4 environments makes 140 steps in all.
FAULTS = {
    "raise": (fault("raise", 35, env=2), r"raised ZeroDivisionError: the simulator broke\n(?s:.*)in misbehave"),
    "exit": (fault("exit", 35, env=2), "raised SystemExit"),
    "nan observation": (fault("observation", 35, env=2, value="nan"), "gave NaN in its observation"),
    "infinite observation": (fault("observation", 35, env=2, value="inf"), "gave infinity in its observation"),
    "reward in an array": (fault("array", 35, env=2), "did not return .* one number as reward"),
    "nan reward": (fault("reward", 35, env=2, value="nan"), "gave NaN in its reward"),
}


@pytest.mark.parametrize("length", [5, 9], ids=["at an episode's end", "within an episode"])
@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_environment_fails_the_run_which_resumes_once_it_is_mended(name, length, train, tmp_path, monkeypatch):
    spec, out = PPO | {"env.kwargs.length": length}, tmp_path / "run"
    alone = train(spec)
    monkeypatch.setenv("FAULT", FAULTS[name][0])
    with pytest.raises(rlrun.RunError, match=f"at step 140, environment 2 {FAULTS[name][1]}") as raised:
        train(spec, out)
    assert (Run(out).status, Run(out).steps, Run(out).record["error"]) == ("failed", 4 * CYCLE, str(raised.value))
    assert 'File "/' not in str(raised.value)
    assert rows(out, "episodes") == [row for row in rows(alone, "episodes") if int(row["step"]) <= 4 * CYCLE]
    monkeypatch.delenv("FAULT")
    assert_same(rlrun.resume(out), alone)


def test_a_training_wrapper_does_not_hide_an_infinite_reward(train, monkeypatch):
    monkeypatch.setenv("FAULT", fault("reward", 35, env=1, value="inf"))
    with pytest.raises(rlrun.RunError, match="at step 140, environment 1 gave infinity in its own reward"):
        train(PPO | {"env.train_wrappers": [{"ClipReward": {"min_reward": 0, "max_reward": 1}}]})


@pytest.mark.parametrize(("what", "message"), [("raise", "raised ZeroDivisionError"), ("reward", "gave NaN")])
def test_a_fault_in_evaluation_says_so(what, message, train, monkeypatch):
    monkeypatch.setenv("FAULT", fault(what, 7, role="evaluation", value="nan"))
    with pytest.raises(rlrun.RunError, match=f"at step 128, the environment of evaluation episode 1 {message}"):
        train(PPO | {"eval.env.kwargs": {"role": "evaluation", "length": 5}})


@pytest.mark.parametrize("spec", [PPO, COMPILED], ids=["gymnasium", "compiled"])
def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(spec, train):
    run = train(spec)
    with pytest.raises(rlrun.RunError, match=r"at step 416, the loss is not finite: .*loss is (nan|inf)"):
        rlrun.resume(run, {"steps": 640, "agent.learning_rate": 1e30})
    assert Run(run.path).status == "failed"
    assert state(run)["position"]["cycles"] == 12
    assert_same(rlrun.resume(run, {"agent.learning_rate": 0.01}), train(spec | {"steps": 640}))


def test_a_state_that_cannot_be_saved_fails_in_the_first_episode(train):
    with pytest.raises(rlrun.RunError, match=r"at step 12, environment 0 gave a state from get_state.*object"):
        train(on("Unsavable") | {"env.kwargs.length": 3})


def test_an_error_in_on_record_fails_the_run(train, tmp_path):
    with pytest.raises(rlrun.RunError, match="KeyError: 'missing'"):
        train(PPO, tmp_path / "run", on_record=lambda row: row["missing"])
    assert Run(tmp_path / "run").status == "failed"


def test_debug_finds_an_observation_outside_its_space(train, monkeypatch):
    assert_same(train(PPO, debug=True), train(PPO))
    monkeypatch.setenv("FAULT", fault("observation", 35, env=3, value=101))
    train(PPO)
    with pytest.raises(rlrun.RunError, match=r"at step 140, environment 3 gave 'observation' = .* outside Box"):
        train(PPO, debug=True)


def test_debug_names_the_variables_that_do_not_move(train):
    moving, still = (train(PPO | {"agent.learning_rate": rate}, debug=True) for rate in (0.01, 0.0))
    assert "unchanged" not in (moving.path / "train.log").read_text()
    assert (still.path / "train.log").read_text().count("left these variables unchanged") == 1


def test_an_all_false_mask_is_an_error_unless_the_episode_has_ended(train):
    with pytest.raises(rlrun.RunError, match="at step 12, environment 0 gave a mask that allows no choice for 'gear'"):
        train(RECURRENT | {"env.kwargs.mask": {"time": 2, "values": [0, 0, 0]}})
    assert train(RECURRENT | {"env.kwargs.mask": {"time": 6, "values": [0, 0, 0]}}).status == "finished"


@pytest.mark.parametrize(("values", "message"), [([1, 1], "has 2 values"), ([0, -1e9, 0], "0 and 1")])
def test_debug_finds_a_wrong_mask(values, message, train):
    with pytest.raises(rlrun.RunError, match=f"at step 8, environment 0 gave a wrong mask: .*{message}"):
        train(RECURRENT | {"env.kwargs.mask": {"time": 2, "values": values}}, debug=True)
