import numpy as np
import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.readers.betas import tidy_betas

BETAS = pd.DataFrame(
    np.random.default_rng(0).beta(0.5, 0.5, (6, 800)),
    index=list("abcdef"),
    columns=[f"cg{i:08}" for i in range(800)],
)
M_VALUES = np.log2(BETAS / (1 - BETAS))


def with_value(frame, value):
    frame = frame.copy()
    frame.iloc[1, 700] = value
    return frame


@pytest.mark.parametrize(("values", "word"), [(100 * BETAS, "percentages"), (M_VALUES, "M-values")])
def test_a_certain_scale_is_converted_and_said(values, word):
    betas = tidy_betas(values)
    np.testing.assert_allclose(betas, BETAS, atol=1e-12)
    assert word in betas.attrs["notes"][0]


def test_the_scale_does_not_depend_on_the_cpgs_asked_for():
    lowest = BETAS.iloc[:1, 500:].idxmin(axis="columns").tolist()
    assert 100 * BETAS.loc["a", lowest[0]] < 1
    betas = tidy_betas(100 * BETAS.iloc[:1], cpgs=lowest)
    assert betas.iloc[0, 0] == pytest.approx(BETAS.loc["a", lowest[0]])


def test_an_infinite_m_value_is_a_beta_of_zero():
    assert tidy_betas(with_value(M_VALUES, -np.inf)).iloc[1, 700] == 0


@pytest.mark.parametrize(
    "values",
    [
        (BETAS - BETAS.mean()) / BETAS.std(),
        M_VALUES - M_VALUES.mean(),
        BETAS.sub(BETAS.mean(axis=1), axis=0).div(BETAS.std(axis=1), axis=0),
        5000 * BETAS,
        10 * BETAS,
        with_value(BETAS, -999),
        with_value(BETAS, 1.02),
    ],
)
def test_an_uncertain_scale_is_refused_with_the_option(values):
    with pytest.raises(InputError, match=r"must lie in \[0, 1\].*--scale"):
        tidy_betas(values)


@pytest.mark.parametrize("values", [100 * BETAS, M_VALUES])
def test_betas_among_other_values_are_refused(values):
    with pytest.raises(InputError, match="sample 'f' holds betas"):
        tidy_betas(pd.concat([values.iloc[:5], BETAS.iloc[5:]]))


def test_a_stated_scale_is_followed_but_still_checked():
    np.testing.assert_allclose(tidy_betas(10 * BETAS, scale="Percent"), BETAS / 10)
    clipped = tidy_betas(with_value(BETAS, 1.02), scale="beta")
    assert clipped.iloc[1, 700] == 1
    assert clipped.attrs["notes"] == ("Clipped 1 value to [0, 1].",)
    with pytest.raises(InputError, match="betas must lie"):
        tidy_betas(M_VALUES, scale="beta")
    with pytest.raises(InputError, match="holds betas"):
        tidy_betas(BETAS, scale="m")
    with pytest.raises(InputError, match="Did you mean 'percent'"):
        tidy_betas(BETAS, scale="precent")
