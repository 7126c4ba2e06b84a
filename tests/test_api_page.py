"""docs/api.md agrees with the code."""

import contextlib
import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest

import tfexplore as tx
from tests.manual import bare_signature, run_examples

PAGE = (Path(__file__).parent.parent / "docs/api.md").read_text()
FUNCTIONS = re.findall(r"(?ms)^### `([\w.]+)(\(.*?\))`\n(.*?)(?=^##)", PAGE)
CLASSES = re.findall(r"(?ms)^#### `(\w+)`\n(.*?)(?=^##)", PAGE)


def test_every_public_name_is_described():
    described = {name for name, *_ in FUNCTIONS + CLASSES} | set(re.findall(r"`(\w+)`", PAGE.partition("## Other")[2]))
    assert set(tx.__all__) - described == {"Samples"}  # It is described with load_samples.


@pytest.mark.parametrize(("name", "signature", "text"), FUNCTIONS, ids=[name for name, *_ in FUNCTIONS])
def test_a_function_has_its_signature_its_arguments_and_an_example(name, signature, text):
    function = attrgetter(name)(tx)
    assert signature == bare_signature(function).replace("self, ", "")
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^- (.*?):", text)))
    assert sorted(listed) == sorted(inspect.signature(function).parameters.keys() - {"self"})
    assert f".{name.rpartition('.')[2]}(" in text.partition("```python")[2]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("api")):
        return {type(value): value for value in run_examples(PAGE).values()}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), CLASSES, ids=[name for name, _ in CLASSES])
def test_a_result_has_the_listed_members_and_columns(examples, name, text):
    result = examples[getattr(tx, name)]
    for members, meaning in re.findall(r"(?m)^\| (`.*?`) \| (.*) \|$", text):
        for member, signature in re.findall(r"`(\w+)(\(.*?\))?`", members):
            value = getattr(result, member)
            assert signature == (bare_signature(value) if inspect.ismethod(value) else "")
            if columns := meaning.partition("Columns: ")[2]:
                assert set(columns.split(", ")) <= set((value() if signature else value).columns), member
