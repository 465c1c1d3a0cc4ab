from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from clockbook import evaluate, leave_one_disease_out
from clockbook.errors import InputError, Unsupported
from clockbook.stats.cross_fit import shuffle_labels, splits
from clockbook.stats.group_effects import adjusted_effect
from clockbook.stats.held_out import evaluate_scores, summarise, with_defaults
from clockbook.stats.splitting import folds


@dataclass
class MeanGap:
    """Add to true age a score along the training patients' mean gap: a minimal learner."""

    X: pd.DataFrame
    age: pd.Series
    calls: list = field(default_factory=list)

    def __call__(self, training, scored):
        self.calls.append((training, scored))
        X, own = self.X.to_numpy(), self.X.loc[training].to_numpy()

        def fit(case):
            gap = own[case].mean(axis=0) - own[~case].mean(axis=0)
            return pd.DataFrame({"gap": self.age + X @ gap / np.linalg.norm(gap)})

        return fit


def study(n=120, n_cpgs=40, seed=0):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"age": rng.uniform(20, 80, n), "case": rng.random(n) < 0.5})
    samples["batch"] = (np.arange(n) // 8).astype(str)
    return pd.DataFrame(rng.normal(size=(n, n_cpgs))), with_defaults(samples)


def test_noise_looks_like_signal_in_sample_and_the_null_says_so():
    X, samples = study()
    effects = evaluate(MeanGap(X, samples["age"]), samples, n_repeats=2, n_shuffles=19).effects.loc[
        "gap"
    ]
    own, held_out = effects.loc["in_sample"], effects.loc["within_batch"]
    assert own["d"] > 0.8
    assert own["null_low"] < own["d"] < own["null_high"]
    assert held_out["d_low"] < 0
    assert held_out["null_p"] > 0.05


def test_the_in_sample_figure_has_a_held_out_twin_on_the_same_people():
    X, samples = study()
    samples["shifts"] = samples.index < 80
    found = evaluate(MeanGap(X, samples["age"]), samples, n_repeats=1, n_shuffles=0)
    expected = adjusted_effect(found.residuals[0]["gap"][:80], samples[["case"]], adjust=[])
    assert found.effects.loc[("gap", "shifts_held_out"), "d"] == pytest.approx(expected.d)


def test_a_real_effect_beats_every_shuffle():
    X, samples = study()
    X[samples["case"]] += 0.4
    found = evaluate(MeanGap(X, samples["age"]), samples, n_repeats=1, n_shuffles=9)
    effect = found.effects.loc["gap", "within_batch"]
    assert effect["d_low"] > 1
    assert effect["null_p"] == 0.1


@pytest.mark.parametrize("has_batches", [True, False])
def test_without_an_effect_about_one_interval_in_twenty_excludes_zero(has_batches):
    """Each column is a study of its own, with its own noise and its own fitted weights."""
    _, samples = study()
    samples = samples if has_batches else samples.drop(columns="batch")
    X = np.random.default_rng(1).normal(size=(400, len(samples), 30))

    def method(training, scored):
        def fit(case):
            gaps = (case - case.mean()).to_numpy() @ X[:, training]
            scores = np.einsum("snp,sp->ns", X, gaps / np.linalg.norm(gaps, axis=1)[:, None])
            return pd.DataFrame(scores + samples[["age"]].to_numpy())

        return fit

    found = evaluate(method, samples, n_repeats=1, n_shuffles=19)
    naive = summarise(samples, [(found.residuals[0], samples["case"])], inflation=1.0)
    ours, naive = (
        effects.drop("in_sample", level="step", errors="ignore")
        for effects in (found.effects, naive)
    )
    assert abs(ours["d"].mean()) < 0.04
    assert 0.02 < ours.eval("d_low > 0 or d_high < 0").mean() < 0.08
    assert naive.eval("d_low > 0 or d_high < 0").mean() > 0.08


def test_no_training_sample_shares_a_batch_or_donor_with_a_scored_one_whatever_its_role():
    X, samples = study()
    samples["donor"] = np.random.default_rng(0).integers(0, 400, len(samples))
    samples.loc[::5, ["shifts", "test"]] = False
    dealt = folds(samples, nested=False)
    assert dealt.apart == ("batch", "donor")
    assert sorted(np.concatenate([scored for _, scored in splits(dealt)])) == list(
        X.index[samples["test"]]
    )
    for training, scored in splits(dealt):
        for tie in dealt.apart:
            assert not set(samples.loc[training, tie]) & set(samples.loc[scored, tie])


def test_a_control_sample_on_every_slide_does_not_stop_slides_being_held_out():
    _, samples = study()
    samples["donor"] = np.where(samples.index % 8 == 0, -1, samples.index)
    dealt = folds(samples, nested=False)
    assert (len(dealt), dealt.apart) == (5, ("batch", "donor"))
    assert not any((samples.loc[training, "donor"] == -1).any() for training, _ in splits(dealt))


def test_when_every_donor_is_in_both_batches_only_donors_are_held_out():
    _, samples = study()
    samples = samples.assign(batch=samples.index % 2, donor=samples.index // 2)
    assert folds(samples, nested=False).apart == ("donor",)


def test_shuffles_keep_each_batchs_patients_in_number_and_each_donor_in_one_group():
    _, samples = study()
    samples["donor"] = samples.index // 2
    samples["case"] = samples.groupby("donor")["case"].transform("first")
    shuffles = shuffle_labels(samples, folds(samples), n_shuffles=5, seed=0)
    for case in shuffles:
        assert not case.equals(samples["case"])
        assert (case.astype(int) - samples["case"]).groupby(samples["batch"]).sum().eq(0).all()
        assert case.groupby(samples["donor"]).nunique().eq(1).all()


def test_results_do_not_depend_on_the_number_of_workers(monkeypatch):
    X, samples = study()
    tables = []
    for workers in ("1", "3"):
        monkeypatch.setenv("CLOCKBOOK_WORKERS", workers)
        tables.append(evaluate(MeanGap(X, samples["age"]), samples, n_shuffles=3).effects)
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_an_untrained_clock_gets_ordinary_intervals_and_an_offset_per_cohort():
    X, samples = study()
    samples["cohort"] = np.where(samples.index < 64, "a", "b")
    found = evaluate_scores(X[[0]].add(50 * (samples["cohort"] == "a"), axis="index"), samples)
    expected = adjusted_effect(found.residuals[0][0], samples, adjust=["age", "batch"])
    assert found.control_mae[0] < 1
    assert found.effects.loc[(0, "within_batch"), "d_low"] == pytest.approx(expected.d_low)


@pytest.mark.parametrize("shared_controls", [False, True])
def test_only_a_shared_signal_carries_over_to_a_disease_that_was_left_out(shared_controls):
    X, samples = study(n=360)
    site = pd.Series(np.repeat(list("abc"), 120))
    samples["group"] = site.where(samples["case"], "control")
    samples["cohort"] = "one" if shared_controls else site
    X.loc[samples["group"].isin(["a", "b"]), :9] += 0.8
    X.loc[samples["group"] == "c", 10:19] += 0.8
    method = MeanGap(X, samples["age"])
    effects = leave_one_disease_out(method, samples).xs(("gap", "plain"), level=("model", "step"))
    assert (effects["d_low"] > 0).to_dict() == {"a": True, "b": True, "c": False}
    for training, scored in method.calls:
        assert set(samples.loc[training, "group"]) & set(samples.loc[scored, "group"]) <= {
            "control"
        }


def test_designs_that_cannot_be_tested_are_refused_with_the_reason():
    X, samples = study()
    method = MeanGap(X, samples["age"])
    with pytest.raises(Unsupported, match="the study has 3 and 117"):
        evaluate(method, samples.assign(case=samples.index < 3))
    with pytest.raises(Unsupported, match="cohort and group coincide"):
        evaluate(method, samples.assign(cohort=samples["case"]))
    with pytest.raises(InputError, match="True for patients"):
        evaluate(method, samples.assign(case="control"))


def test_groups_nested_in_batches_are_compared_and_shuffled_as_whole_batches():
    X, samples = study(n=160)
    samples["case"] = samples["batch"].astype(int) % 2 == 1
    X[samples["case"]] += 0.4
    found = evaluate(MeanGap(X, samples["age"]), samples, n_repeats=1, n_shuffles=9)
    row = found.table.loc["gap"]
    assert (found.batches, found.step) == ("nested", "age_adjusted")
    assert row["d"] == pytest.approx(adjusted_effect(found.residuals[0]["gap"], samples).d)
    assert row["d_low"] > 0.5 > row["d_null_mean"]
    assert np.isnan(row["within_batch_d"])


def test_a_group_that_is_one_batch_gets_no_verdict():
    X, samples = study()
    found = evaluate_scores(X[[0]], samples.assign(batch=samples["case"]))
    assert (found.batches, found.step) == ("confounded", "")
    assert found.table[["d", "d_low"]].isna().all(axis=None)


def test_free_shuffles_lose_what_batch_says_about_status_and_the_others_keep_it():
    X, samples = study(n=240, n_cpgs=5)
    run = samples["batch"].astype(int) % 2
    samples["case"] = np.random.default_rng(1).random(240) < 0.15 + 0.7 * run
    method = MeanGap(X.add(run, axis="index"), samples["age"])
    row = evaluate(method, samples, n_repeats=1, n_shuffles=9).table.loc["gap"]
    assert row["in_sample_d_free_null_high"] < 0.7 < row["in_sample_d_null_low"]


def test_scores_are_matched_by_id_and_a_gap_costs_only_its_own_clock_that_sample():
    X, samples = study()
    scores = X[[0, 1]].copy()
    scores.loc[:9, 1] = np.nan
    table = evaluate_scores(scores[::-1], samples).table
    for clock in scores:
        assert table.loc[clock, "d"] == pytest.approx(adjusted_effect(scores[clock], samples).d)
    with pytest.raises(InputError, match="no row in `samples` for 1 of"):
        evaluate_scores(scores, samples[1:])
