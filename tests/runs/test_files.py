import json
import resource
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from run_folders import wait_for

from rlrun.errors import InputError
from rlrun.runs import status
from rlrun.runs.files import write_atomically
from rlrun.runs.folder import Run, locked, new_folder
from rlrun.runs.packing import pack, unpack
from rlrun.runs.tables import Table, count_rows

LEAVES = st.none() | st.booleans() | st.integers(-(2**128), 2**128) | st.floats() | st.text() | st.binary()
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner, max_size=3)
        | st.lists(inner, max_size=3).map(lambda items: deque(items, 5))
    ),
)


@given(TREES)
def test_plain_values_come_back_from_packing_with_their_types(tree):
    assert repr(unpack(pack(tree))) == repr(tree)


@given(arrays.arrays(st.sampled_from(["?", "u1", "i8", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_come_back_from_packing_in_any_layout(array):
    np.testing.assert_array_equal(unpack(pack([array.T]))[0], array.T, strict=True)


def test_packing_lets_go_of_its_arrays_without_the_garbage_collector():
    array = np.zeros(3)
    references = [weakref.ref(array), weakref.ref(unpack(pack({"block": array}))["block"])]
    del array
    assert [reference() for reference in references] == [None, None]


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_write_without_room_leaves_the_old_file_and_whole_rows(tmp_path):
    write_atomically(tmp_path / "file", "old")
    table = Table(tmp_path / "table.csv", ["a", "b"])
    table.append([[1, 2]])
    for write in (lambda: write_atomically(tmp_path / "file", "new" * 9), lambda: table.append([[3, 4], [5555, 6666]])):
        with pytest.raises(OSError, match="too large"), room_for(16):
            write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old", "table.csv": "a,b\n1,2\n"}


@pytest.mark.parametrize(("columns", "expected"), [("ab", "a,b\n1,2\n7,7\n"), ("acb", "a,b,c\n1,2,\n7,7,7\n")])
def test_a_table_is_cut_back_and_gains_late_columns(columns, expected, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a,b\n1,2\n3,4\n5,")
    assert count_rows(path) == 2
    Table(path, list(columns), rows=1).append([[7] * len(columns)])
    assert path.read_text() == expected


def test_runs_of_one_second_get_folders_of_their_own_inside_the_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        folders = {path.resolve() for path in pool.map(new_folder, ["../../up", "..", "/root", "[bold]=1+1"] * 5)}
    assert len(folders) == 20 and {path.parents[1] for path in folders} == {tmp_path / "results"}


def test_a_lock_keeps_a_second_writer_out_until_it_is_released(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="in use"), locked(tmp_path):
        pass
    with locked(tmp_path):
        pass


@pytest.mark.parametrize(("age", "expected"), [(0, "running"), (600, "dead")])
def test_from_another_host_the_heartbeat_decides(age, expected, tmp_path):
    beat = (datetime.now(UTC) - timedelta(seconds=age)).isoformat()
    record = {"format": 1, "status": "running", "heartbeat": beat, "machine": {"host": "elsewhere", "pid": 2**30}}
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert Run(tmp_path).status == expected


def test_the_heartbeat_goes_on_while_the_run_is_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(status, "HEARTBEAT_SECONDS", 0.05)
    live = status.Status(tmp_path, {})
    first = Run(tmp_path).record["heartbeat"]
    wait_for(lambda: Run(tmp_path).record["heartbeat"] > first)
    live.close()
