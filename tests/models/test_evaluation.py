import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import clockbook as cb
from clockbook.errors import InputError
from clockbook.models import MFSS, PlusCellFraction, Rectifier, TargetedClock, TunedElasticNet
from clockbook.models.evaluation import _as_cohort
from clockbook.models.training import Estimators

QUICK = {"n_folds": 3, "n_repeats": 1, "n_shuffles": 0}


def simulate(direct=0.3, cells=0.0, n=240):
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"age": rng.uniform(20, 80, n), "case": rng.random(n) < 0.35})
    samples["batch"] = np.arange(n) // 12
    samples["cell_gran"] = rng.normal(0.6, 0.05, n) + 0.05 * cells * samples["case"]
    causes = [(samples["age"] - 50) / 15, direct * samples["case"], samples["cell_gran"] * 20 - 12]
    betas = 0.5 + 0.01 * np.transpose(causes) @ rng.normal(size=(3, 60))
    betas += rng.normal(0, 0.015, betas.shape)
    samples.index = [f"s{k}" for k in range(n)]
    return samples, pd.DataFrame(betas, samples.index, [f"cg{k:08}" for k in range(60)])


def rectified(model):
    return make_pipeline(Rectifier(), model)


def test_the_shared_solvers_give_what_fitting_each_estimator_gives():
    """A step that does nothing sends a model down the path that any regressor takes."""
    samples, betas = simulate()
    betas.iloc[::9, 50] = np.nan
    by_shift, net = MFSS(40, True, ranking="shift"), {"l1_ratios": [0.5], "patience": 1}
    models = {
        "basic": MFSS(10),
        "rectified": rectified(MFSS(40, True)),
        "hasty": rectified(MFSS(2, True, ranking="shift")),
        "by shift": rectified(by_shift),
        "hasty again": rectified(MFSS(3, True, ranking="shift")),
        "net": TunedElasticNet(**net),
        "signed net": rectified(TunedElasticNet(**net, positive=True)),
        "net on mFSS": TunedElasticNet(**net, cpgs_from=rectified(by_shift)),
        "targeted": TargetedClock(),
    }
    plain = {name: make_pipeline(FunctionTransformer(), model) for name, model in models.items()}
    ours, theirs = (cb.evaluate(each, samples, betas=betas, **QUICK) for each in (models, plain))
    pd.testing.assert_series_equal(ours.table["in_sample_d"], theirs.table["in_sample_d"])
    # Only the targeted clock's offset differs: the shared solver sets it out of fold.
    pd.testing.assert_frame_equal(ours.residuals[0].iloc[:, :-1], theirs.residuals[0].iloc[:, :-1])


def test_nothing_about_held_out_people_reaches_their_folds_models():
    samples, betas = simulate()
    scored, training = samples.index[:48], samples.index[48:]
    models = {"a": rectified(MFSS(positive=True)), "b": TargetedClock(), "c": Ridge(1e-3)}
    models["d"] = PlusCellFraction(MFSS(), budget=8)
    changed, noisy = samples.copy(), betas.copy()
    changed.loc[scored, "age"] = samples.loc[scored, "age"].to_numpy()[::-1]
    changed.loc[scored[1:], "cell_gran"] = 0.1
    noisy.loc[scored[1:]] = np.random.default_rng(1).random((47, 60))

    def predicted(samples, betas):
        roles = {"train": np.arange(240) % 3 > 0, "validation": np.arange(240) % 3 == 0}
        cohort = _as_cohort(samples.assign(**roles), betas, 0)
        fit = Estimators(models, cohort, 30)(training, scored)
        return fit(samples.loc[training, "case"]).loc[scored[0]]

    pd.testing.assert_series_equal(predicted(samples, betas), predicted(changed, noisy))


def test_a_blood_count_matches_the_targeted_clock_only_where_cell_mix_is_the_signal():
    models = {"ours": TargetedClock(5), "count": PlusCellFraction(TargetedClock(allowance=1), 5)}

    def table(**effects):
        samples, betas = simulate(**effects)
        return cb.evaluate(models, samples, betas=betas, **QUICK).table

    cells, direct = table(direct=0, cells=1.5), table(direct=1)
    assert cells.loc["count", "d"] > 0.9 * cells.loc["ours", "d"] > 0.5
    assert direct.loc["count", "d_low"] < 0 < 1 < direct.loc["ours", "d"]
    assert cells["control_mae"].between(4, 5.5).all()


def test_betas_may_come_in_any_order_or_as_percentages_and_an_empty_sample_is_left_out():
    samples, betas = simulate()
    betas.iloc[0] = np.nan
    clean = cb.evaluate(MFSS(), samples, betas=betas, **QUICK)
    careless = cb.evaluate(MFSS(), samples[::-1], betas=100 * betas.T, **QUICK)
    assert clean.residuals[0]["mfss"].isna().tolist() == [True] + [False] * 239
    pd.testing.assert_frame_equal(clean.table, careless.table)
    assert np.isfinite(clean.table.loc["mfss", ["d", "d_low", "control_mae"]].tolist()).all()


def test_results_are_recalled_unless_a_model_holds_the_users_own_code(monkeypatch):
    samples, betas = simulate()
    calls = []

    class Mine(Ridge):
        def fit(self, X, y):
            calls.append(len(y))
            return super().fit(X, y)

    first = cb.evaluate(Ridge(0.01), samples, betas=betas, **QUICK)
    for _ in range(2):
        cb.evaluate(Mine(0.01), samples, betas=betas, **QUICK)
    assert len(calls) == 2 * (1 + 3)
    monkeypatch.setattr("clockbook.models.evaluation.Estimators", None)
    assert cb.evaluate(Ridge(0.01), samples, betas=betas, **QUICK).table.equals(first.table)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(Rectifier(np.ones(60)), MFSS()), "each fold measures its own"),
        (MFSS(ranking="ages"), "Did you mean 'age'"),
        (PlusCellFraction(MFSS(), column="gran"), "no column 'gran'"),
        (TargetedClock(4, allowance=2), "not both"),
        ("horvath", "not a scikit-learn regressor"),
        (MFSS, "not a scikit-learn regressor"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_the_cause(model, message):
    samples, betas = simulate()
    with pytest.raises(InputError, match=message):
        cb.evaluate(model, samples, betas=betas, **QUICK)


def test_the_targeted_clock_meets_its_mark_on_held_out_arthritis_slides(downloads):
    panel = cb.load_cohort("papers").in_panel("age panel")
    # Most of the validation cohort is left out, to keep this quick.
    validation = panel.samples["validation"]
    panel = panel.subset(~validation | (validation.cumsum() <= 20))
    row = cb.evaluate(TargetedClock(), panel, n_repeats=1, n_shuffles=0, seed=7).table.iloc[0]
    assert row["control_mae"] <= 4.0
    assert row["within_batch_d"] >= 0.55


def test_the_depression_cohort_has_its_slides_and_cell_fractions(downloads):
    samples = cb.load_cohort("papers").samples.query("cohort == 'GSE125105'")
    assert samples.loc["GSM3562834", ["batch", "cell_gran"]].tolist() == ["3999840035", 0.62266]
    assert samples["batch"].notna().all()


@pytest.mark.parametrize("method", ["adjusted", "paper"])
def test_a_folds_shifts_are_the_signal_shifts_of_its_teachers(method):
    samples, betas = simulate()
    samples["cohort"] = np.resize(["a", "b", "c"], len(samples))
    samples.loc[samples["cohort"] == "b", "case"] = False
    samples.loc[samples["cohort"] == "c", "age"] = 47.3
    cohort = _as_cohort(samples, betas, 0)
    fold, people = Estimators({}, cohort, 100).training(cohort.samples.index), cohort.samples
    expected = cb.signal_shifts(
        cohort.betas(fold.controls.cpgs),
        people["age"],
        people["case"],
        cohort=people["cohort"],
        method=method,
    )
    np.testing.assert_allclose(fold.shifts(people["case"].to_numpy(), method), expected, atol=1e-12)
