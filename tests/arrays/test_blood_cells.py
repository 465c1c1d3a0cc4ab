import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from clockbook.arrays.blood_cells import cell_fractions
from clockbook.clocks.references import cell_reference
from clockbook.errors import Unsupported


def blood(array="450k", n=20):
    rng, reference = np.random.default_rng(0), cell_reference(array)
    fractions = rng.dirichlet([12, 0.3, 1, 3, 0.3, 2], n)
    betas = fractions @ reference.T.to_numpy() + rng.normal(0, 0.03, (n, len(reference)))
    return pd.DataFrame(betas.clip(0.001, 1), columns=reference.index), fractions


@pytest.mark.parametrize("array", ["450k", "epic"])
def test_planted_fractions_are_recovered_despite_gaps_and_order(array):
    betas, fractions = blood(array)
    betas.iloc[::2, ::10] = np.nan
    found = cell_fractions(betas.iloc[:, ::-1])
    assert found.to_numpy() == pytest.approx(fractions, abs=0.025)
    assert found.mean().idxmax() == "cell_gran"


def test_the_fractions_solve_the_constrained_problem():
    betas, profiles = blood(n=5)[0], cell_reference("450k").to_numpy()
    for sample, found in zip(betas.to_numpy(), cell_fractions(betas).to_numpy(), strict=True):
        expected = minimize(
            lambda mix, sample=sample: np.square(profiles @ mix - sample).sum(),
            np.full(6, 1 / 6),
            bounds=[(0, 1)] * 6,
            constraints={"type": "eq", "fun": lambda mix: mix.sum() - 1},
            tol=1e-12,
        )
        assert found == pytest.approx(expected.x, abs=1e-5)


def test_samples_that_are_not_blood_or_lack_probes_get_no_fractions():
    betas, _ = blood(n=3)
    betas.iloc[0] = np.random.default_rng(0).random(600)
    betas.iloc[1, :250] = np.nan
    assert cell_fractions(betas)["cell_gran"].isna().tolist() == [True, True, False]
    with pytest.raises(Unsupported, match="60% of the 600 reference probes; the betas have 10%"):
        cell_fractions(betas.iloc[:, :60])


def test_percentages_with_cpgs_as_rows_give_the_same_fractions():
    betas = blood(n=4)[0].rename(index="s{}".format)
    pd.testing.assert_frame_equal(cell_fractions(100 * betas.T), cell_fractions(betas), atol=1e-8)


def test_two_thirds_of_the_probes_are_enough():
    betas, fractions = blood()
    found = cell_fractions(betas.drop(columns=betas.columns[::3]))
    assert found.to_numpy() == pytest.approx(fractions, abs=0.03)
