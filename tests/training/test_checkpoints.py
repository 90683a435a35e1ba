import errno
import os
import pickletools
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from run_folders import CYCLE, DQN, PPO, assert_same, contents, interrupt, rows, state

import rlrun
from rlrun.memory import blocks


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-20])


def alter(path):
    content = bytearray(path.read_bytes())
    content[-10] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("state-2.safetensors", cut_off),
        ("state-2.safetensors", alter),
        ("state-2.safetensors", Path.unlink),
        ("state-2.json", cut_off),
        ("state-2.json", alter),
        ("memory/0-2.safetensors", alter),
    ],
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(file, damage, train, tmp_path):
    out = interrupt(DQN, tmp_path / "run", 4 * CYCLE)
    damage(out / "checkpoints" / file)
    run = rlrun.resume(out)
    assert re.search(f"checkpoints/{file} is .*; using the checkpoint before it", (out / "train.log").read_text())
    assert run.record["resumes"][0]["step"] == 3 * CYCLE
    assert_same(run, train(DQN))


def test_a_memory_in_many_blocks_saves_only_the_new_ones(train, tmp_path, monkeypatch):
    alone = train(DQN)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 120)
    out = interrupt(DQN, tmp_path / "run", 4 * CYCLE)
    first, second = (len(list(out.glob(f"checkpoints/memory/*-{serial}.safetensors"))) for serial in (1, 2))
    assert 0 < second < first
    interrupt(DQN, out, 8 * CYCLE)  # by which the ring has wrapped
    assert_same(rlrun.resume(out), alone)


def test_a_run_without_a_whole_checkpoint_is_refused_and_unchanged(tmp_path):
    out = interrupt(PPO, tmp_path / "run", 4 * CYCLE)
    for path in out.glob("checkpoints/state-*.safetensors"):
        alter(path)
    before = contents(out)
    with pytest.raises(rlrun.InputError, match=r"no whole checkpoint.*state-2.*state-1"):
        rlrun.resume(out)
    assert contents(out) == before


def test_two_states_are_kept_and_every_policy_on_request(train):
    folder = train(PPO | {"checkpoint.keep_policies": True}).path / "checkpoints"
    states = [f"state-{serial}.{ending}" for serial in (3, 4) for ending in ("json", "safetensors")]
    policies = ["best", "last", *(f"step-{cycle * CYCLE}" for cycle in (3, 6, 9, 12))]
    assert {path.name for path in folder.iterdir()} == {*states, *policies}


def test_the_clock_alone_brings_checkpoints(train):
    run = train(PPO | {"checkpoint.every": 0, "checkpoint.seconds": 1e-9})
    assert "step 128: checkpoint" in (run.path / "train.log").read_text()


def test_a_disk_that_fills_at_any_write_loses_nothing(train, tmp_path, monkeypatch):
    spec, sync = PPO | {"steps": 8 * CYCLE, "checkpoint.every": 4 * CYCLE}, os.fsync
    alone = train(spec)
    for room in range(7):  # the files and tables that a checkpoint syncs
        out, calls = interrupt(spec, tmp_path / f"full-{room}", 4 * CYCLE), []

        def filling(descriptor, out=out, calls=calls, room=room):
            if len(rows(out, "evals")) == 4:
                calls.append(descriptor)
                if len(calls) > room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        with monkeypatch.context() as patch, pytest.raises(rlrun.RunError, match="No space left on device"):
            patch.setattr(os, "fsync", filling)
            rlrun.resume(out)
        assert state(out)["position"]["cycles"] == 4
        assert rlrun.load_policy(out).step in (4 * CYCLE, 8 * CYCLE)
        assert_same(rlrun.resume(out), alone)


def test_a_folder_holds_no_absolute_path_and_no_pickle(train, tmp_path):
    run = train(PPO | {"start_from": str(train(PPO).path)})
    places = [tmp_path, Path(__file__).parents[1], Path(rlrun.__file__).parent, sys.prefix, sys.base_prefix]
    for path, content in contents(run).items():
        assert not [place for place in places if f"{place}/".encode() in content], path
        with pytest.raises(ValueError):
            pickletools.dis(content, out=None)


def test_the_stored_spec_repeats_the_run(train, tmp_path):
    run = train(PPO)
    assert_same(rlrun.train(run.path / "spec.yaml", out=tmp_path / "again"), run)


def weights(run):
    return {name: value for name, value in state(run)["agent"].items() if name.startswith("weights/")}


def test_a_run_starts_from_the_weights_of_another_and_outlives_it(train, tmp_path):
    source = train(PPO)
    frozen = PPO | {"start_from": str(source.path), "seed": 5, "agent.learning_rate": 0.0}
    out, expected = interrupt(frozen, tmp_path / "tuned", 4 * CYCLE), weights(source)
    source.path.rename(tmp_path / "gone")
    found = weights(rlrun.resume(out))
    trained = [name for name in expected if name.count("/") == 1]
    assert trained
    for name in trained:
        np.testing.assert_array_equal(found[name], expected[name])
    # The normaliser goes on from the source's steps, which a run from scratch has not seen.
    assert found["weights/normalizer/observation/moments"][0].tolist() == [24 * CYCLE] * 2


def test_weights_that_do_not_fit_are_refused(train, tmp_path):
    source = str(train(PPO).path)
    for change, message in (
        ({"start_from": source, "agent.network": [9]}, "should be the same as in that run"),
        ({"start_from": str(tmp_path / "nowhere")}, "not a run folder"),
        ({"start_from": f"{source}/evals.csv"}, "neither a run folder nor"),
    ):
        with pytest.raises(rlrun.InputError, match=f"start_from: .*{message}"):
            train(PPO | change, tmp_path / "new")
        assert not (tmp_path / "new").exists()
