import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import t

import clockbook as cb
from clockbook.reads.cohort import CoverageRule, ReadCohort
from clockbook.reads.survey import IN_SAMPLE, fit_trend
from clockbook.reads.tracks import Scoring, Tracks, write_tracks
from clockbook.study import SequencingSource, Study


def test_on_noise_counts_are_those_of_chance_and_only_in_sample_means_follow_age(tmp_path):
    rng, n_samples, n_loci = np.random.default_rng(0), 32, 3000
    loci = pd.DataFrame({"chrom": "1", "start": 10 * np.arange(n_loci)}).eval("end = start + 2")
    for sample in range(n_samples):
        (folder := tmp_path / f"noise{sample}").mkdir()
        write_tracks(folder, {"pdr": loci.assign(value=rng.random(n_loci))})
    tracks = tuple(map(Tracks.open, sorted(tmp_path.iterdir())))
    samples = pd.DataFrame({"age": rng.uniform(0, 48, n_samples)})
    source = SequencingSource.model_construct(name="noise")
    rules = CoverageRule(), Scoring()
    cohort = ReadCohort(Study(), source, samples, tracks, pd.Series(), "years", *rules)
    found = cb.reads.survey_score(cohort, "pdr", cb.stats.folds(samples))

    tail = 2 * t.sf(0.25 * np.sqrt((n_samples - 2) / (1 - 0.25**2)), n_samples - 2)
    assert found.by_chance[0.25] == pytest.approx(n_loci * tail, rel=0.05)
    rising = cohort.matrix("pdr").loc[:, (found.loci["rho"] >= 0.25).to_numpy()]
    np.testing.assert_allclose(found.means[IN_SAMPLE, "rising"], rising.mean(axis=1), atol=1e-5)
    assert (found.trends[["in_sample_r2", "shuffled_r2"]] > 0.8).all(axis=None)
    assert not found.trends["follows_age"].any()
    with pytest.raises(cb.InputError, match="made from this cohort"):
        cb.reads.survey_score(cohort, "pdr", cb.stats.folds(samples[::-1]))
    with pytest.raises(cb.InputError, match="strong_rho must be"):
        cb.reads.survey_score(cohort, "pdr", cb.stats.folds(samples), strong_rho=0.1)


def test_trends_equal_statsmodels():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 60, 40)
    values = np.log(age) + rng.normal(0, 0.05, 40)
    line, parabola = (sm.OLS(values, np.vander(age, n)).fit() for n in (2, 3))
    trend = fit_trend(np.append(values, np.nan), np.append(age, 30))
    assert trend.linear_r2 == pytest.approx(line.rsquared)
    assert trend.quadratic_r2 == pytest.approx(parabola.rsquared)
    assert trend.curvature_p == pytest.approx(parabola.compare_f_test(line)[1])
    assert 0 < trend.old_slope < trend.young_slope


def test_two_ages_give_a_line_and_no_test_of_curvature():
    trend = fit_trend(np.arange(8.0), np.repeat([3.0, 24.0], 4))
    assert trend.r > 0.8
    assert np.isnan(trend.curvature_p)
