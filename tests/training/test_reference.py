from rlrun.training.reference import generate


def test_the_schema_and_the_reference_page_are_current():
    stale = [path.name for path, content in generate().items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "a setting or a default has changed; run: python -m rlrun.training.reference"
