import random

import numpy as np
import pytest

from clockbook.io.reads.fields import Strings, split_columns


def column_of(cells):
    (column,), _ = split_columns("".join(f"{cell}\n" for cell in cells).encode(), "\t", 1)
    return column


def test_numbers_equal_pythons():
    rng = random.Random(0)
    whole = [str(rng.randrange(10 ** rng.randint(1, 15))) for _ in range(500)]
    whole += ["1e+05", "1.5E7", "007", "2."]
    assert column_of(whole).numbers().tolist() == list(map(float, whole))
    others = [repr(rng.random() * 10 ** rng.randint(-9, 9)) for _ in range(500)] + [".5", "0,25"]
    expected = [float(cell.replace(",", ".")) for cell in others]
    assert column_of(others).numbers() == pytest.approx(expected, rel=1e-14, abs=0)


def test_even_lines_split_as_python_splits_them():
    rows = [["a", "", "12"], ["", "bc", ""], ["d", "e", "f"]]
    for lines, expected in [(rows, rows), ([["a"], [*"bcd", "", ""]], [["a", "", ""], [*"bcd"]])]:
        columns, _ = split_columns("".join(",".join(row) + "\n" for row in lines).encode(), ",", 3)
        found = [
            [texts[code] for code in codes] for codes, texts in map(Strings.factorize, columns)
        ]
        assert list(map(list, zip(*found, strict=True))) == expected


def test_anything_else_is_no_number():
    cells = [
        "",
        ".",
        "-1",
        "NA",
        "1x",
        "x1",
        "1.2.3",
        "1.23456789x",
        "1e",
        "e5",
        "1e999",
        "12345678x",
        "1é",
        "1:",
    ]
    assert np.isnan(column_of(cells).numbers()).all()


def test_ragged_lines_split_as_python_splits_them():
    rng = random.Random(0)
    words = ["", "", "a", "chr1", "chromosome_1", "chromosome_2", "é" * 70]
    rows = [rng.choices(words, k=rng.randint(1, 6)) for _ in range(500)] + [[""] * 200]
    text = "".join(",".join(row) + "\n" for row in rows)
    columns, too_long = split_columns(text.encode(), ",", 3)
    assert too_long.tolist() == [any(row[3:]) for row in rows]
    for k, column in enumerate(columns):
        codes, texts = column.factorize()
        assert [texts[code] for code in codes] == [[*row, "", ""][k] for row in rows]
        assert sorted(texts) == sorted(set(words))
