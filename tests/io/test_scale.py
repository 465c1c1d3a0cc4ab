import numpy as np
import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.matrix.betas import tidy_betas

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


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(("value", "clipped"), [(1.002, 1), (-0.004, 0)])
def test_a_value_just_outside_the_range_is_clipped_and_counted(read, blood, unit, value, clipped):
    blood.iloc[1, [0, -1]] = value
    betas = read(unit * blood)
    assert betas.iloc[1, -1] == clipped
    assert betas.attrs["notes"][-1] == "Clipped 2 values to [0, 1]."


@pytest.mark.parametrize("depth", [8, 30, 60, 500])
@pytest.mark.parametrize("of_all_reads", [False, True])
def test_read_counts_are_refused(read, blood, depth, of_all_reads):
    counts = np.random.default_rng(0).poisson(depth * (0 * blood + 1 if of_all_reads else blood))
    with pytest.raises(InputError, match=r"read counts.*--scale"):
        read(pd.DataFrame(counts, blood.index, blood.columns))


def test_whole_percentages_are_not_taken_for_counts(read, blood):
    percent = (100 * blood).round().clip(lower=1)
    betas = read(percent)
    np.testing.assert_allclose(betas, percent[betas.columns] / 100, rtol=1e-6)
    low = percent // 3 + 1
    np.testing.assert_allclose(tidy_betas(low, scale="percent"), low / 100)


@pytest.mark.parametrize("betas_first", [False, True])
@pytest.mark.parametrize("convert", [lambda b: 100 * b, lambda b: np.log2(b / (1 - b))])
def test_blocks_of_probes_on_different_scales_are_refused(read, blood, convert, betas_first):
    mixed, block = convert(blood), blood.columns[:40] if betas_first else blood.columns[600:]
    assert read(mixed).iloc[0, -1] == pytest.approx(blood.iloc[0, -1])
    mixed[block] = blood[block]
    with pytest.raises(InputError, match=r"the probes from cg\d+ to cg\d+ hold betas"):
        read(mixed)


def test_a_run_of_low_percentages_is_not_taken_for_betas(blood):
    percent = 100 * blood
    percent.iloc[:, 600:] = np.random.default_rng(0).uniform(0.05, 0.4, (4, 200))
    np.testing.assert_allclose(tidy_betas(percent), percent / 100)
