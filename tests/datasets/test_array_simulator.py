import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clockbook.clocks.published import AUDITED
from clockbook.datasets.array_simulator import (
    Disease,
    simulate_betas,
    simulate_methylome,
    simulate_people,
)
from clockbook.predicting import predict


@pytest.fixture(scope="module")
def simulated():
    rng = np.random.default_rng(11)
    methylome = simulate_methylome(rng)
    people = simulate_people("site", 240, disease=Disease("flu", granulocytes=1.5), rng=rng)
    direct = (people["group"] == "flu").astype(float)
    return methylome.cpgs, people, simulate_betas(methylome, people, direct=direct, rng=rng)


def test_the_seven_clocks_give_believable_values(simulated):
    _, people, betas = simulated
    scores = predict(betas, AUDITED)
    assert scores.pop("dunedinpace").between(0.6, 1.5).all()
    assert (scores.sub(people["age"], axis="index").abs().mean() < 6).all()


def test_the_planted_effects_can_be_measured(simulated):
    truth, people, betas = simulated
    case = people["group"] == "flu"
    design = pd.concat([people["age"], case, people.filter(like="cell_")], axis="columns")
    fit = np.linalg.lstsq(design.astype(float), betas)[0]
    planted = truth["disease"] != 0
    assert stats.pearsonr(fit[0], truth["slope"]).statistic > 0.7
    assert stats.pearsonr(fit[1][planted], truth["disease"][planted]).statistic > 0.7
    assert people["cell_gran"][case].mean() > people["cell_gran"][~case].mean() + 0.05

    spread = pd.DataFrame(betas.to_numpy() - design.to_numpy(float) @ fit).std(axis="columns")
    assert stats.pearsonr(spread, people["age"]).statistic > 0.5
