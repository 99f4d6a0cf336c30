import json
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memkit import InvalidInput
from memkit.transfer.json_stream import read_items

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30)
objects = st.lists(
    st.dictionaries(st.text(max_size=5), scalars | st.lists(scalars, max_size=3), max_size=3), max_size=5
)


def pieces(text, size):
    return (text[start : start + size] for start in range(0, len(text), size))


@given(objects, st.integers(1, 40), st.sampled_from([None, 1]))
def test_records_and_their_lines_do_not_depend_on_where_reads_end(records, size, indent):
    items = list(read_items(pieces(json.dumps(records, indent=indent), size)))
    assert [item.value for item in items] == records
    items = list(read_items(pieces("\n".join(map(json.dumps, records)), size)))
    assert [(item.line, item.value) for item in items] == list(enumerate(records, start=1))


def test_an_endless_file_is_read_only_as_far_as_needed():
    items = read_items(chain(['[{"a": 1},\n{"a" 2},'], repeat('{"a": 3},')))
    assert next(items).value == {"a": 1}
    with pytest.raises(InvalidInput, match="line 2"):
        next(items)
