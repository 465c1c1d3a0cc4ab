import numpy as np
import pandas as pd
import pytest

from clockbook.arrays.cancellation import clock_coherence
from clockbook.arrays.shifts import signal_shifts
from clockbook.clocks.published import published_clock
from clockbook.clocks.scoring import needed_cpgs

AGE = pd.Series(np.linspace(30, 70, 12))
CASE = pd.Series(np.arange(12) % 2 == 1)


def blood(clock):
    """Betas near the clock's reference values, tilted so that everyone scores as an adult."""
    cpgs = needed_cpgs([clock])
    usual = (clock.means + 0.02 * np.sign(clock.weights)).reindex(cpgs).fillna(0.5).to_numpy()
    noise = np.random.default_rng(0).normal(0, 0.01, (12, len(cpgs)))
    return pd.DataFrame((usual + noise).clip(0, 1), columns=cpgs)


@pytest.mark.parametrize("name", ["hannum", "horvath", "dunedinpace"])
def test_feature_shifts_add_up_to_the_shift_of_the_score(name):
    clock = published_clock(name)
    betas = blood(clock)
    expected = signal_shifts(clock.predict(betas).to_frame(), AGE, CASE)[name]
    assert clock_coherence(clock, betas, AGE, CASE).age_shift == pytest.approx(expected)


def test_an_absent_cpg_is_unmeasured_and_not_counted_as_coherent():
    clock = published_clock("hannum")
    found = clock_coherence(clock, blood(clock).iloc[:, 1:], AGE, CASE)
    assert (len(found.features), found.n_unmeasured) == (70, 1)
