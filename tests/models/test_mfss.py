import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from clockbook.arrays.shifts import coherence, signal_shifts
from clockbook.clocks.files import load_clock, save_clock
from clockbook.errors import InputError
from clockbook.models import TargetedClock, TunedElasticNet
from clockbook.models.mfss import MFSS
from clockbook.models.rectify import Rectifier

N, P = 240, 30
rng = np.random.default_rng(0)
IDS, CPGS = [f"s{i}" for i in range(N)], [f"cg{j:08}" for j in range(P)]
AGE = pd.Series(rng.uniform(20, 80, N), IDS)
CASE = pd.Series(np.arange(N) % 2 == 1, IDS)
SHIFTS = pd.Series(rng.choice([-1, 1], P) * rng.uniform(0.02, 0.04, P), CPGS)
SIGNAL = np.outer(AGE - 50, rng.normal(0, 1.5e-3, P)) + np.outer(CASE, SHIFTS)
BETAS = pd.DataFrame(0.5 + SIGNAL + rng.normal(0, 0.03, (N, P)), IDS, CPGS)
X, y, X_VAL, Y_VAL = BETAS[:160], AGE[:160], BETAS[160:], AGE[160:]


@pytest.mark.parametrize(
    "estimator", [MFSS(), MFSS(positive=True, ranking="age"), TunedElasticNet((1.0,))], ids=repr
)
def test_scikit_learn_estimator_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("positive", [False, True])
def test_without_a_validation_set_the_best_k_is_refitted_on_everyone(positive):
    model = MFSS(5, positive).fit(X, y)
    first = X.iloc[:, : model.n_features_]
    expected = LinearRegression(positive=positive).fit(first, y).predict(first)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)
    assert model.path_["validation_mse"].idxmin() == model.n_features_


def test_rankings():
    def order(betas=X, **settings):
        return MFSS(**settings).fit(betas, y, X_VAL, Y_VAL).ranking_.tolist()

    assert order() == list(range(P))
    assert order(ranking="age") == np.argsort(-X.corrwith(y).abs().to_numpy()).tolist()
    by_size = np.argsort(-SHIFTS.abs().to_numpy()).tolist()
    assert order(ranking="shift", shifts=SHIFTS[::-1]) == by_size
    assert order(ranking=[CPGS[7], CPGS[2]]) == order(ranking=[7, 2]) == [7, 2]
    noise = np.random.default_rng(1).normal(0, 2e-3, len(y))
    noisy = X.assign(**{CPGS[9]: 0.5 + noise * (y - 20), CPGS[4]: 0.5 + noise * (80 - y)})
    by_noise = order(noisy, ranking="noise")
    assert (by_noise[0], by_noise[-1]) == (9, 4)


def test_labels_and_not_positions_match_ages_and_validation_columns():
    straight = MFSS().fit(X, y, X_VAL, Y_VAL)
    shuffled = MFSS().fit(X, y[::-1], X_VAL[CPGS[::-1]], Y_VAL[::-1])
    np.testing.assert_allclose(shuffled.coef_, straight.coef_)


def test_gaps_take_the_training_means_and_inputs_stay_untouched():
    gappy = BETAS.mask(np.random.default_rng(2).random(BETAS.shape) < 0.01)
    before, filled = gappy.copy(), gappy.fillna(gappy[:160].mean())
    model = MFSS().fit(gappy[:160], y, gappy[160:], Y_VAL)
    np.testing.assert_allclose(model.coef_, MFSS().fit(filled[:160], y, filled[160:], Y_VAL).coef_)
    pd.testing.assert_frame_equal(gappy, before)
    assert np.isnan(model.predict(X[:1] * np.nan)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patience": 0}, "patience"),
        ({"positive": "false"}, "True or False"),
        ({"ranking": "ages"}, "Did you mean 'age'"),
        ({"ranking": "shift"}, "go together"),
        ({"shifts": SHIFTS, "positive": True}, "Rectifier"),
        ({"ranking": ["cg99"]}, "cg99"),
        ({"ranking": "shift", "shifts": SHIFTS[1:]}, "no signal shift"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        MFSS(**settings).fit(X, y)


def test_infinite_betas_are_refused():
    with pytest.raises(ValueError, match="infinity"):
        MFSS().fit(X.replace(X.iloc[0, 0], np.inf), y)


def test_rectifier_learns_the_planted_signs_and_reflects_by_hand():
    rectifier = Rectifier().fit(BETAS, AGE[::-1], case=CASE[::-1])
    np.testing.assert_array_equal(rectifier.reflected_, SHIFTS < 0)
    two = pd.DataFrame({"a": [0.2], "b": [0.3]})
    rectified = Rectifier([0.1, -0.1]).fit_transform(two)
    assert rectified.iloc[0].to_dict() == {"a": 0.2, "1-b": 0.7}


def test_rectified_clock_has_no_negative_feature_shift_and_survives_saving(tmp_path):
    shifts = signal_shifts(BETAS, AGE, CASE)
    pipeline = make_pipeline(Rectifier(shifts), MFSS(positive=True, ranking="shift", shifts=shifts))
    clock = pipeline.fit(X, y)[-1].to_clock("mine")
    assert (clock.weights < 0).any()
    assert coherence(clock.weights, shifts).features["feature_shift"].min() > 0
    np.testing.assert_allclose(clock.means, X[clock.cpgs].mean())
    save_clock(clock, tmp_path / "mine.csv")
    read_back = load_clock(tmp_path / "mine.csv").predict(X_VAL)
    np.testing.assert_allclose(read_back, pipeline.predict(X_VAL), rtol=0, atol=1e-9)


def test_pipeline_learns_signs_inside_each_fold():
    pipeline = make_pipeline(Rectifier(), MFSS(positive=True, ranking="age"))
    scores = cross_val_score(pipeline, BETAS, AGE, cv=3, params={"rectifier__case": CASE})
    assert scores.min() > 0.3


def test_validation_set_must_be_rectified_too():
    with pytest.raises(InputError, match="transform_input"):
        make_pipeline(Rectifier(SHIFTS), MFSS()).fit(X, y, mfss__X_val=X_VAL, mfss__y_val=Y_VAL)
    with config_context(enable_metadata_routing=True):
        model = MFSS(positive=True).set_fit_request(X_val=True, y_val=True)
        steps = [("rectify", Rectifier(SHIFTS)), ("mfss", model)]
        Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_VAL, y_val=Y_VAL)
    rectified = Rectifier(SHIFTS).fit_transform(BETAS)
    direct = MFSS(positive=True).fit(rectified[:160], y, rectified[160:], Y_VAL)
    np.testing.assert_allclose(model.coef_, direct.coef_)


def test_rectifier_without_patients_is_refused():
    with pytest.raises(InputError, match="no signal shift"):
        Rectifier().fit(BETAS, AGE, case=CASE & False)


ESTIMATORS = [MFSS(), TunedElasticNet(), TargetedClock()]


@pytest.mark.parametrize("model", [*ESTIMATORS, Rectifier()], ids=repr)
def test_a_careless_caller_is_told_the_cause(model):
    more = {"case": CASE} if isinstance(model, Rectifier) else {}
    with pytest.raises(InputError, match="no age for 1 of 160 samples, such as 's3'"):
        model.fit(X, y.rename({"s3": "other"}), **more)
    with pytest.raises(InputError, match="percentages"):
        model.fit(100 * X, y, **more)
    with pytest.raises(InputError, match="probes as rows"):
        model.fit(X[:P].T, y[:P].to_numpy(), **more)
    model.fit(X, y, **more)
    apply = getattr(model, "predict", None) or model.transform
    with pytest.raises(InputError, match="percentages"):
        apply(100 * X)
    np.testing.assert_array_equal(apply(X[CPGS[::-1]]), apply(X))


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_every_estimator_scores_as_its_clock_does(model):
    gappy = X_VAL.copy()
    gappy.iloc[0], gappy.iloc[1, 0] = np.nan, np.nan
    clock = model.fit(X, y).to_clock()
    assert np.isnan(model.predict(gappy)[0])
    np.testing.assert_allclose(model.predict(gappy), clock.predict(gappy))
    assert clock.ages == (y.min(), y.max())
    assert model.score(X_VAL, Y_VAL[::-1]) == model.score(X_VAL, Y_VAL)


def test_a_refit_keeps_k_and_leaves_the_tested_model_alone():
    model = MFSS(5).fit(X, y, X_VAL, Y_VAL)
    before, first = model.coef_.copy(), BETAS.iloc[:, : model.n_features_]
    expected = LinearRegression().fit(first, AGE).predict(first)
    np.testing.assert_allclose(model.refit(BETAS, AGE).predict(BETAS), expected)
    np.testing.assert_array_equal(model.coef_, before)


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", "object"])
def test_a_table_of_any_number_type_is_checked_and_fitted_as_its_values_are(dtype):
    rng = np.random.default_rng(0)
    values, age = rng.random((40, 6), dtype=np.float32), rng.uniform(20, 80, 40)
    betas = pd.DataFrame(values, columns=[f"cg{i:08}" for i in range(6)]).astype(dtype)
    model = MFSS().fit(betas, age)
    assert model.feature_names_in_.tolist() == list(betas)
    assert model.predict(betas.iloc[:, ::-1]) == pytest.approx(
        MFSS().fit(values, age).predict(values)
    )
    with pytest.raises(ValueError, match="unique"):
        MFSS().fit(betas.set_axis(["cg00000001"] * 6, axis="columns"), age)
