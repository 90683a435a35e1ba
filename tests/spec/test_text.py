import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlrun.errors import InputError
from rlrun.spec import text

YAML = "# a comment\nname: étude\nsteps: 1e6\nagent:\n  learning_rate: 1e-3  # another\n  horizon: 100_000\n"
JSON = '{"name": "étude",\n"steps": 1e6, "agent": {"learning_rate": 1e-3, "horizon": 100000}}\n'
DATA = {"name": "étude", "steps": 1_000_000, "agent": {"learning_rate": 0.001, "horizon": 100_000}}
SAVINGS = {
    "clean": str.encode,
    "byte-order mark": lambda content: codecs.BOM_UTF8 + content.encode(),
    "CRLF": lambda content: content.replace("\n", "\r\n").encode(),
    "UTF-16": lambda content: content.encode("utf-16"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(("name", "content"), [("my spec.yaml", YAML), ("仕様.JSON", JSON)], ids=["yaml", "json"])
def test_a_spec_reads_the_same_however_it_was_saved(tmp_path, saving, name, content):
    (tmp_path / name).write_bytes(SAVINGS[saving](content))
    assert text.read(tmp_path / name) == DATA


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12))
BAD = {
    "repeated.yaml": ("steps: 1\nsteps: 2", 'line 2: the key "steps" is repeated'),
    "repeated.json": ('{"steps": 1, "steps": 2}', 'the key "steps" is repeated'),
    "tab.yaml": ("env:\n\tid: x", "line 2.*tab"),
    "space.yaml": ("name:\xa0x\nsteps: 1", "no-break space"),
    "first.yaml": ("env:CartPole-v1\nagent: ppo", "line 1: put a space after 'env:'"),
    "later.yaml": ("env: maze.py:Maze\nagent:ppo\n\nsteps: 1", "line 2: put a space after 'agent:'"),
    "last.yaml": ("agent:\n  type: ppo\n  gamma:0.9", "line 3: put a space after 'gamma:'"),
    "comma.json": ('{"steps": 1,\n\n"a": }', "line 3 is not valid JSON"),
    "object.yaml": ("env: !!python/object/apply:os.getcwd []", "line 1.*python/object"),
    "large.yaml": ("#" * 100_001, "limit of 100,000 bytes"),
    "deep.yaml": ("[" * 40 + "]" * 40, "limit of 32 levels"),
    "deeper.yaml": ("- " * 20_000 + "1", "limit of 32 levels"),
    "deep.json": ("[" * 40_000 + "]" * 40_000, "limit of 32 levels"),
    "circle.yaml": ("a: &a [*a]", "limit of 32 levels"),
    "aliases.yaml": (ALIASES, "limit of 100,000 values"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    content, cause = BAD[name]
    (tmp_path / name).write_bytes(content.encode())
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        text.read(tmp_path / name)


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "spec.yaml").write_bytes(YAML.encode("latin-1"))
    with pytest.raises(InputError, match="not UTF-8"):
        text.read(tmp_path / "spec.yaml")


def test_free_text_is_never_converted():
    data = text.parse_yaml("name: 695e0514\nlabel: true\ntags: [1.10, 2024-01-02]\nseed: 010")
    assert data == {"name": "695e0514", "label": "true", "tags": ["1.10", "2024-01-02"], "seed": 10}


WORDS = st.sampled_from(["695e0514", "1e-3", "null", "no", "a: b", "[bold]", "é", " x", "a\nb", "#", "", "2024-01-02"])
PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)


@given(PLAIN)
def test_what_is_written_reads_back(data):
    assert text.parse_yaml(text.dump_yaml({"key": data})) == {"key": data}
    assert text.parse_yaml(f"key: {text.dump_yaml(data, flow=True)}") == {"key": data}
