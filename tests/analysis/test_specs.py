import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.analysis.specs import read_spec
from rlrun.errors import InputError
from rlrun.spec.text import dump_yaml

tricky = st.sampled_from(["no", "on", "695e0514", "1e3", "1_000", "010", "1:30", "2026-01-01", "=1", "~", "", "?a"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | tricky | st.text("ab []:#'é")
keys = st.sampled_from(["name", "tags", "env", "from", "y"])
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(agent=values)
def test_what_was_written_is_read(tmp_path_factory, agent):
    path = tmp_path_factory.getbasetemp() / "spec.yaml"
    path.write_text(dump_yaml({"agent": agent}), encoding="utf-8")
    assert read_spec(path) == {"agent": agent}


def test_an_edited_spec_is_read_as_yaml_1_2(tmp_path):
    (path := tmp_path / "spec.yaml").write_text("name: 695e0514\nsteps: 1e6\nmode: no\n")
    assert read_spec(path) == {"name": "695e0514", "steps": 1e6, "mode": "no"}
    path.write_text("a: &x [1]\nb: *x\n")
    assert read_spec(path) == {"a": [1], "b": [1]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\na: 2", "repeated"),
        ("a: " + "[" * 50 + "]" * 50, "nested"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("", "not a spec"),
    ],
)
def test_a_bad_spec_is_refused(tmp_path, text, cause):
    (path := tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_spec(path)
