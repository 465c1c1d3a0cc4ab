import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from clockbook.stats.adjustment import known_steps
from clockbook.stats.effect_sizes import contrast
from clockbook.stats.group_effects import adjusted_effect
from clockbook.stats.held_out import evaluate_scores
from clockbook.stats.regression import GroupRegression


def study(seed=0, n=180, batch_size=12):
    rng = np.random.default_rng(seed)
    batch = np.arange(n) // batch_size
    samples = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n),
            "case": rng.random(n) < rng.uniform(0.2, 0.8, batch.max() + 1)[batch],
            "cohort": np.where(batch % 3 == 0, "a", "b"),
            "batch": batch.astype(str),
            "sex": rng.choice(["f", "m"], n),
            "smoking": rng.choice(["never", "former", "current"], n),
        }
    )
    samples[["cell_a", "cell_b", "cell_c"]] = rng.dirichlet([5, 3, 2], n)
    score = rng.normal(size=n) + rng.normal(size=batch.max() + 1)[batch] + samples["case"] / 2
    return score, samples


@pytest.mark.parametrize(
    ("step", "terms"),
    [
        ("plain", "1"),
        ("age_adjusted", "age"),
        ("within_batch", "age + batch"),
        ("cell_adjusted", "age + batch + cell_a + cell_b"),
        ("fully_adjusted", "age + batch + cell_a + cell_b + sex + smoking"),
    ],
)
def test_each_step_is_the_ols_coefficient_over_the_plain_sd(step, terms):
    score, samples = study()
    ols = smf.ols(f"score ~ case + {terms}", samples.assign(score=score)).fit()
    d = evaluate_scores(score.to_frame("clock"), samples.assign(cohort="a")).effects["d"]
    sd = contrast(score, samples["case"]).pooled_sd
    assert d["clock", step] == pytest.approx(ols.params["case[T.True]"] / sd)


@pytest.mark.parametrize("design", ["pooled", "strata are clusters", "strata span clusters"])
def test_error_and_degrees_of_freedom_follow_bell_and_mccaffrey(design):
    rng = np.random.default_rng(1)
    clusters = np.repeat(np.arange(12), rng.integers(1, 9, 12))
    strata = {"pooled": 0 * clusters, "strata are clusters": clusters}.get(design, clusters // 4)
    y, age, case = *rng.normal(size=(2, len(clusters))), rng.random(len(clusters)) < 0.5
    X = np.column_stack([case, age, np.eye(strata.max() + 1)[strata]])
    weights, free = np.linalg.pinv(X)[0], np.eye(len(y)) - X @ np.linalg.pinv(X)
    columns = []
    for rows in (clusters == cluster for cluster in range(12)):
        values, vectors = np.linalg.eigh(free[np.ix_(rows, rows)])
        root = vectors / np.sqrt(np.where(values > 1e-9, values, np.inf)) @ vectors.T
        columns.append(free[:, rows] @ root @ weights[rows])
    G = np.transpose(columns)
    _, se, df = GroupRegression(age[:, None], strata, clusters).fit(y[:, None], case)
    assert se[0] == pytest.approx(np.linalg.norm(y @ G))
    errors = [np.eye(len(y)), clusters[:, None] == clusters][: 1 if "are" in design else 2]
    each = [np.trace(G.T @ e @ G) ** 2 / np.square(G.T @ e @ G).sum() for e in errors]
    assert df == pytest.approx(min(each))


def test_without_batches_the_error_is_welchs():
    score, samples = study()
    case, none = samples["case"].to_numpy(), np.zeros(len(score), dtype=int)
    regression = GroupRegression(np.empty((len(score), 0)), none, np.arange(len(score)))
    shift, se, _ = regression.fit(score.to_numpy()[:, None], case)
    welch = stats.ttest_ind(score[case], score[~case], equal_var=False)
    assert shift[0] / se[0] == pytest.approx(welch.statistic)


def test_intervals_hold_their_level_when_batch_moves_both_score_and_status():
    rng = np.random.default_rng(0)
    batch = np.repeat(np.arange(12), rng.integers(4, 30, 12))
    case = rng.random(len(batch)) < np.tile([0.1, 0.9], 6)[batch]
    scores = rng.normal(size=(len(batch), 4000)) + rng.normal(size=(12, 4000))[batch]
    regression = GroupRegression(np.empty((len(batch), 0)), 0 * batch, batch)
    shift, se, df = regression.fit(scores, case)
    assert 0.03 < np.mean(abs(shift) > stats.t.ppf(0.975, df) * se) < 0.07
    assert np.mean(stats.ttest_ind(scores[case], scores[~case]).pvalue < 0.05) > 0.3


def test_measuring_each_donor_again_does_not_narrow_the_interval():
    score, samples = study()
    once = samples[["age", "case"]].assign(donor=samples.index, score=score)
    thrice = pd.concat([once] * 3, ignore_index=True)
    one, three = (adjusted_effect(each["score"], each) for each in (once, thrice))
    assert three.d_high - three.d_low == pytest.approx(one.d_high - one.d_low, rel=0.03)


def test_a_few_samples_without_cells_sit_out_and_many_remove_the_step():
    score, samples = study()
    samples.loc[:9, "cell_a"] = np.nan
    ols = smf.ols("score ~ case + batch + cell_a + cell_b", samples.assign(score=score)).fit()
    effect = adjusted_effect(score, samples, adjust=["cells"])
    assert effect.shift == pytest.approx(ols.params["case[T.True]"])
    samples.loc[:90, "cell_a"] = np.nan
    assert list(known_steps(samples)) == ["plain", "age_adjusted", "within_batch", "fully_adjusted"]
