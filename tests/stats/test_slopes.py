import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import clockbook as cb

N_NULLS = 1000


def noise(rng, samples, *shared):
    """Draw many null scores, with an error for each sample and for each label of some columns."""
    codes = [np.arange(len(samples)), *(pd.factorize(samples[name])[0] for name in shared)]
    return pd.DataFrame(sum(rng.normal(size=(len(samples), N_NULLS))[each] for each in codes))


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
def test_the_shift_is_that_of_statsmodels_in_any_unit_and_order(unit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 3)), columns=["y", "dose", "age"])
    table = table.assign(batch=rng.choice(list("abc"), 90), sex=rng.choice(list("FM"), 90))
    table.loc[:4, "dose"] = np.nan
    found = cb.stats.associations(
        table[["y"]], table["dose"][::-1] * unit, table, adjust=["age", "sex"]
    )
    fit = smf.ols("y ~ dose + age + sex + batch", table).fit(cov_type="HC2")
    assert found.loc["y", "n"] == 85
    assert found.loc["y", ["shift", "se"]].tolist() == pytest.approx(
        [fit.params["dose"] / unit, fit.bse["dose"] / unit]
    )


@pytest.mark.parametrize("follows", ["donor", "batch"])
def test_an_exposure_keeps_its_level_with_batches_and_repeated_donors(follows):
    rng, rows = np.random.default_rng(1), np.arange(144)
    samples = pd.DataFrame({"donor": rows // 3, "batch": rows // 12})
    dose = pd.Series(rng.normal(size=48)[samples[follows]])
    found = cb.stats.associations(noise(rng, samples, "donor", "batch"), dose, samples)
    assert 0.01 < (found["p"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("plating", ["random", "by visit", "by visit and arm"])
def test_a_trial_keeps_its_level_however_it_is_plated(plating):
    rng = np.random.default_rng(2)
    samples = pd.DataFrame({"donor": np.repeat(np.arange(48), 3), "visit": list("012") * 48})
    samples["batch"] = {
        "random": rng.integers(0, 12, 144).astype(str),
        "by visit": samples["visit"],
        "by visit and arm": samples["visit"] + "/" + (samples["donor"] % 8).astype(str),
    }[plating]
    samples = samples.sample(frac=0.85, random_state=0).reset_index(drop=True)
    treated = (samples["donor"] % 2 == 1) & (samples["visit"] != "0")
    scores = noise(rng, samples, "donor", "batch")
    found = cb.stats.associations(scores, treated, samples, adjust=["donor", "visit"])
    assert found["p"].notna().all()
    assert (found["p"] < 0.05).mean() < 0.07


def test_what_cannot_be_estimated_gets_a_reason():
    samples = pd.DataFrame({"batch": list("ab") * 10, "x": [0, 1] * 10, "y": np.arange(20.0)})

    def reason(values):
        return cb.stats.associations(samples[["y"]], values, samples)["reason"].item()

    assert "told apart from batch" in reason(samples["x"])
    assert "does not vary" in reason(samples["x"] * 0)
    assert "fewer than 5" in reason(samples["x"].where(samples["y"] < 4))
    with pytest.raises(cb.InputError, match="must be numbers"):
        reason(samples["batch"])
