import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from clockbook.errors import InputError
from clockbook.io.matrix._number_kernel import parse_lines
from clockbook.io.matrix.numbers import COMPILE_AFTER, NumberParser

HEADER = ["cpg", "a", "b", "c"]
FIELDS = st.one_of(
    st.floats(0, 1).map(repr),
    st.floats(-1e30, 1e30).map("{:.5E}".format),
    st.sampled_from(["", "NA", "nan", "Null", "#N/A", "-", '"0,5"', '"NA"', " .5 ", "1", "5%"]),
    st.text('01.,-+eEnaN?é" ', max_size=5),
)


def outcome(line, separator, n_characters):
    parser = NumberParser(HEADER, [3, 1], separator, "file", n_characters)
    try:
        return parser.parse([line], [1])
    except InputError as error:
        return str(error)


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(FIELDS, min_size=2, max_size=4), st.sampled_from(",;\t "))
def test_the_compiled_parser_agrees_with_the_plain_one(fields, separator):
    line = separator.join(["cg1", *fields]) + "\n"
    plain, compiled = outcome(line, separator, 0), outcome(line, separator, COMPILE_AFTER)
    if isinstance(plain, str):
        assert compiled == plain
    else:
        np.testing.assert_array_equal(compiled, plain)


def test_seventeen_digits_give_back_the_very_same_float():
    rng = np.random.default_rng(0)
    values = rng.random((20_000, 3)) * 10.0 ** rng.integers(
        [0, -20, -320], [1, 20, 300], (20_000, 3)
    )
    lines = ["cg1,{!r},{!r},{!r}\n".format(*row) for row in values.tolist()]
    ties = "cg1,9007199254740993,9007199254740995,1e23\n"
    parsed = NumberParser(HEADER, [1, 2, 3], ",", "file", COMPILE_AFTER).parse(
        [*lines, ties], range(20_001)
    )
    np.testing.assert_array_equal(parsed, [*values, [2**53, 2**53 + 4, 1e23]])


def test_ordinary_lines_never_need_the_plain_parser():
    lines = [b'"cg1",0.25,NA,1e-3\n', b'cg2,,"0,5",0.00012345678901234567,\n', b"cg3,-2,null,1\n"]
    values, parsed = np.empty((3, 3)), np.zeros(3, dtype=bool)
    text, ends = np.frombuffer(b"".join(lines), np.uint8), np.cumsum([len(x) for x in lines])
    parse_lines(text, ends, ord(","), np.array([-1, 0, 1, 2]), values, parsed)
    assert parsed.all()
    expected = [[0.25, np.nan, 0.001], [np.nan, 0.5, 0.00012345678901234567], [-2, np.nan, 1]]
    assert np.array_equal(values, expected, equal_nan=True)
