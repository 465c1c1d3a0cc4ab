import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.sample_ids import match_samples


@pytest.mark.parametrize(
    ("sheet", "matrix"),
    [
        ("2001_R01C01", "X2001_R01C01"),
        ("X2001_R01C01", "2001_R01C01"),
        ("a-1 b", "a.1.b"),
        ("s01", "S01"),
        ("007", "7"),
        ("7.0", "X007"),
        ("GSM12", "GSM12_5730053027_R06C02"),
        ("idats/5730053027/5730053027_R06C02", "GSM12_5730053027_R06C02"),
    ],
)
def test_ids_match_through_what_software_does_to_them(sheet, matrix):
    assert match_samples(["other", sheet], [matrix, "extra"]).to_dict() == {sheet: matrix}


@pytest.mark.parametrize(("sheet", "matrix"), [("S1-1", "S11"), ("GSM1", "GSM12"), ("a", "Xa")])
def test_different_ids_do_not_match(sheet, matrix):
    assert match_samples([sheet], [matrix]).empty


def test_equal_ids_pair_before_similar_ones():
    assert match_samples(["01", "1"], ["1", "X01"]).to_dict() == {"01": "X01", "1": "1"}


def test_an_id_that_fits_two_samples_is_refused():
    with pytest.raises(InputError, match="which of '01', '001'"):
        match_samples(["01", "001"], ["1"])


def test_aliases_that_disagree_are_refused():
    aliases = pd.DataFrame({"tube": ["x", "y"], "well": ["y", "x"]}, index=["a", "b"])
    assert match_samples(["a", "b"], ["y", "x"], aliases=aliases[["tube"]]).tolist() == ["x", "y"]
    with pytest.raises(InputError, match="by 'tube' and by 'well'"):
        match_samples(["a", "b"], ["y", "x"], aliases=aliases)
