import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import clockbook as cb

QUICK = {"window_bp": [100, 500, 1000, 2000], "compared_bp": [100], "n_repeats": 2}
AMPLICONS = (10_000 * np.arange(1, 31)[:, None] + [10, 120, 230]).ravel()


def levels(samples, effect):
    """Give 30 short amplicons, in which methylation departs from a half by `effect`."""
    noise = np.random.default_rng(1).normal(0, 0.03, (len(samples), len(AMPLICONS)))
    return pd.DataFrame(0.5 + noise + effect, samples.index, AMPLICONS)


def test_short_amplicons_give_one_clock_at_every_large_size(run_chapter, people, count_study):
    samples = people(control=40)[["age"]]
    study = count_study(samples, levels(samples, (samples[["age"]].to_numpy() - 50) / 400))
    ran = run_chapter("window_clocks", study=study, **QUICK)
    assert "Every size from 500 bp gives the same clock" in ran.takeaway
    assert ran.table("sample_qc")["depth"].tolist() == [60] * 40
    ages = ran.table("read_predictions").query("model == 'window_best'")
    row = ran.table("read_clocks").set_index("model").loc["window_best"]
    first_deal = (ages["predicted"] - ages["age"]).abs().mean()
    assert first_deal in (pytest.approx(row["mae_min"]), pytest.approx(row["mae_max"]))
    assert f"error of {(row['mae_min'] + row['mae_max']) / 2:.1f} years" in ran.takeaway


def by_batch(samples, n_batches):
    samples = samples.assign(batch=pd.qcut(samples["age"], n_batches, labels=False))
    patterns = np.random.default_rng(2).normal(0, 0.1, (n_batches, len(AMPLICONS)))
    return samples, levels(samples, patterns[samples["batch"]])


def test_batches_that_follow_age_do_not_pass_for_ageing(run_chapter, people, count_study):
    study = count_study(*by_batch(people(control=48)[["age"]], 6))
    ran = run_chapter("window_clocks", study=study, **QUICK)
    assert ran.table("read_clocks").set_index("model").loc["window_best", "r2"] < 0.2
    assert "does not clearly predict age" in ran.takeaway
    assert "Batch goes with age" in ran.takeaway


def test_two_batches_that_follow_age_get_no_verdict(run_chapter, people, count_study):
    study = count_study(*by_batch(people(control=30)[["age"]], 2))
    with pytest.raises(cb.Unsupported, match="Age and batch cannot be told apart"):
        run_chapter("window_clocks", study=study, **QUICK)


def test_nothing_is_said_to_be_saved_without_a_folder(run_chapter, people, count_study):
    samples = people(control=20)[["age"]]
    study = count_study(samples, levels(samples, (samples[["age"]].to_numpy() - 50) / 400))
    assert "saved" not in run_chapter("window_clocks", study=study, out="", **QUICK).body


def test_only_clocks_that_have_a_file_are_said_to_be_saved(
    run_chapter, people, count_study, monkeypatch
):
    monkeypatch.setattr(cb.reads, "Lasso", KNeighborsRegressor)  # No table can hold its clocks.
    samples = people(control=20)[["age"]]
    study = count_study(samples, levels(samples, (samples[["age"]].to_numpy() - 50) / 400))
    ran = run_chapter("window_clocks", study=study, **QUICK)
    saved = {path.stem for path in ran.out.glob("clock_*")}
    assert saved == {"clock_rrbs_window_elastic_net", "clock_rrbs_window_ridge"}
    assert "saved: 2 of the 8 clocks" in ran.body
