import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from clockbook.arrays.cancellation import clock_coherence
from clockbook.clocks.published import published_clock
from clockbook.clocks.scoring import needed_cpgs
from clockbook.errors import InputError

AGE = pd.Series(np.linspace(30, 70, 12))
CASE = pd.Series(np.arange(12) % 2 == 1)


def blood(clock):
    """Betas near the clock's reference values, tilted so that everyone scores as an adult."""
    cpgs = needed_cpgs([clock])
    usual = (clock.means + 0.02 * np.sign(clock.weights)).reindex(cpgs).fillna(0.5).to_numpy()
    noise = np.random.default_rng(0).normal(0, 0.01, (12, len(cpgs)))
    return pd.DataFrame((usual + noise).clip(0.001, 1), columns=cpgs)


@pytest.mark.parametrize("name", ["hannum", "horvath", "dunedinpace"])
def test_feature_shifts_add_up_to_the_shift_of_the_score(name):
    clock = published_clock(name)
    betas = blood(clock)
    data = pd.DataFrame({"score": clock.predict(betas), "age": AGE, "case": CASE})
    expected = ols("score ~ age + case", data).fit().params["case[T.True]"]
    assert clock_coherence(clock, betas, AGE, CASE).age_shift == pytest.approx(expected)


def test_an_absent_cpg_is_unmeasured_and_not_counted_as_coherent():
    clock = published_clock("hannum")
    found = clock_coherence(clock, blood(clock).iloc[:, 1:], AGE, CASE)
    assert (len(found.features), found.n_unmeasured) == (70, 1)


def test_percentages_with_cpgs_as_rows_in_another_order_give_the_same_shift():
    clock = published_clock("hannum")
    betas, age, case = (each.rename(index="s{}".format) for each in (blood(clock), AGE, CASE))
    found = clock_coherence(clock, 100 * betas.T, age[::-1], case.sort_values())
    assert found.age_shift == pytest.approx(clock_coherence(clock, betas, age, case).age_shift)


def test_each_shuffle_gives_the_total_under_its_labels():
    clock, other = published_clock("hannum"), AGE.between(40, 60)
    found = clock_coherence(clock, blood(clock), AGE, CASE, shuffles=[CASE, other])
    expected = found.total, clock_coherence(clock, blood(clock), AGE, other).total
    assert found.totals_by_chance == pytest.approx(expected)


def test_a_clock_that_scores_nobody_is_refused():
    clock = published_clock("hannum")
    with pytest.raises(InputError, match="No sample has enough"):
        clock_coherence(clock, blood(clock).iloc[:, :5], AGE, CASE)
