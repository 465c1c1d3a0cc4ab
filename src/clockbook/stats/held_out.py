"""One evaluation for any clock or training method: in-sample, held out, adjusted and shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.errors import InputError, Unsupported
from clockbook.stats.adjustment import Adjustment, as_d, known_steps
from clockbook.stats.cross_fit import (
    Fold,
    Method,
    cross_fit,
    less_offsets,
    plan_folds,
    shuffle_labels,
)
from clockbook.stats.effect_sizes import critical_value, pooled_sds

N_FOLDS, N_REPEATS, N_SHUFFLES = 5, 3, 39
SAME = "shifts_held_out"
MIN_GROUP = 10
MIN_SHUFFLES = 9
# In cross-fitting each pair of samples meets twice, once on either side of the split. That can
# double the variance of an effect, which no standard error from the residuals alone can see.
WORST_INFLATION = np.sqrt(2)

Scores = tuple[pd.DataFrame, pd.Series]  # Residuals by model, and the labels that they go with.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What became of each model's effect.

    Attributes
    ----------
    effects
        By ``model`` and ``step``: ``d`` with its 95% interval ``d_low`` to ``d_high``, and its SD
        over fold seeds ``d_seed_sd``. The steps are ``in_sample``, which has no interval;
        ``shifts_held_out``, for those same people when held out; then, for all who are scored,
        those of `effects.STEPS` that the samples allow. Shuffles add ``null_mean``, their central
        95% ``null_low`` to ``null_high``, and the one-sided ``null_p``.
    control_mae
        Held-out mean absolute error of each model in controls, in years.
    residuals
        The held-out residuals, for each fold seed.
    apart
        Which of batch and donor the folds keep apart.
    """

    effects: pd.DataFrame
    control_mae: pd.Series
    residuals: tuple[pd.DataFrame, ...]
    apart: tuple[str, ...]


def evaluate(
    method: Method,
    samples: pd.DataFrame,
    *,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    n_shuffles: int = N_SHUFFLES,
    seed: int = 0,
) -> Evaluation:
    """Cross-fit a method, then run it all again on labels shuffled within batches.

    Parameters
    ----------
    samples
        With ``age`` and ``case``, and if known ``cohort``, ``batch``, ``donor``, ``sex``,
        ``smoking`` and ``cell_*``. Boolean ``shifts`` and ``test`` columns pick those to hold out
        and score; without them, all are.
    n_repeats
        Deals of the folds, whose results are averaged.
    n_shuffles
        The shuffles also set the width of the intervals. With fewer than nine, intervals allow for
        the worst case.
    """
    samples = with_defaults(samples)
    scored = samples[samples["shifts"] | samples["test"]]
    _check_design(teachers := samples[samples["shifts"]])
    plans = [plan_folds(samples, n_folds=n_folds, seed=seed + k) for k in range(n_repeats)]
    (first, apart), *others = plans
    labels = [samples["case"], *shuffle_labels(samples, first, n_shuffles=n_shuffles, seed=seed)]
    everyone = [Fold(samples.index, teachers.index)]
    runs = [(everyone, labels), (first, labels), *((folds, labels[:1]) for folds, _ in others)]
    fitted, (observed, *shuffled), *repeats = cross_fit(method, samples, runs)

    residuals = tuple(frame.loc[scored.index] for frame in (observed, *(r[0] for r in repeats)))
    real, null = [(r, labels[0]) for r in residuals], list(zip(shuffled, labels[1:], strict=True))
    held_out = summarise(scored, real, null)
    same = held_out if len(teachers) == len(scored) else summarise(teachers, real, null)
    same = same.xs("plain", level="step", drop_level=False).rename({"plain": SAME}, level="step")
    own, *own_shuffled = zip(fitted, labels, strict=True)
    in_sample = summarise(teachers, [own], own_shuffled, steps={"in_sample": ()})
    effects = pd.concat([in_sample.assign(d_low=np.nan, d_high=np.nan), same, held_out])
    errors = pd.concat(frame[~scored["case"]] for frame in residuals).abs()
    return Evaluation(effects.loc[observed.columns], errors.mean(), residuals, apart)


def evaluate_scores(residuals: pd.DataFrame, samples: pd.DataFrame) -> Evaluation:
    """Evaluate clocks that learned nothing from these samples, and so need no folds.

    Parameters
    ----------
    residuals
        Samples by clocks, without gaps. Each cohort's controls set its offset.
    """
    samples = with_defaults(samples.loc[residuals.index])
    residuals = less_offsets(residuals, residuals[~samples["case"]], samples["cohort"])
    effects = summarise(samples, [(residuals, samples["case"])], inflation=1.0)
    return Evaluation(effects, residuals[~samples["case"]].abs().mean(), (residuals,), ())


def with_defaults(samples: pd.DataFrame) -> pd.DataFrame:
    """Put samples without a cohort in one, and give those without roles both."""
    if "case" not in samples or not samples["case"].isin([True, False, 0, 1]).all():
        raise InputError("`samples` needs a column 'case': True for patients, False for controls.")
    if "age" not in samples or samples["age"].isna().any() or not samples.index.is_unique:
        raise InputError("`samples` needs one row for each sample ID, each with an 'age'.")
    has_roles = "shifts" in samples or "test" in samples
    return samples.assign(
        case=samples["case"].astype(bool),
        cohort=samples.get("cohort", pd.Series(index=samples.index, dtype="str")).fillna("all"),
        shifts=samples.get("shifts", not has_roles),
        test=samples.get("test", not has_roles),
    )


def summarise(
    samples: pd.DataFrame,
    observed: Sequence[Scores],
    shuffled: Sequence[Scores] = (),
    *,
    steps: dict[str, tuple[str, ...]] | None = None,
    inflation: float = WORST_INFLATION,
) -> pd.DataFrame:
    """Average the effects of some residuals at each step, and set them against a null.

    Intervals are widened by the spread of d over its standard error among the shuffles, or by
    `inflation` when those are too few.
    """
    steps = steps or known_steps(samples)
    estimates = _estimate(samples, [*observed, *shuffled], steps)
    (d, se, df), (null_d, null_se, _) = np.split(estimates, [len(observed)], axis=1)
    table = {"d": d.mean(axis=0), "d_seed_sd": d.std(axis=0) * _bessel(len(d))}
    reach = critical_value(df[0]) * inflation
    if len(shuffled) >= MIN_SHUFFLES:
        spread = _steadiest(_spread(null_d, null_se), list(steps))
        widened = np.maximum(critical_value(df[0]), critical_value(len(shuffled) - 1) * spread)
        reach = np.where(np.isnan(spread), reach, widened)
    margin = reach * se.mean(axis=0)
    table |= {"d_low": table["d"] - margin, "d_high": table["d"] + margin}
    if shuffled:
        table |= _against_null(table["d"], null_d)
    index = pd.MultiIndex.from_product([observed[0][0].columns, steps], names=["model", "step"])
    return pd.DataFrame({name: values.T.ravel() for name, values in table.items()}, index)


def _estimate(
    samples: pd.DataFrame, scores: Sequence[Scores], steps: dict[str, tuple[str, ...]]
) -> np.ndarray:
    """Give d, its error and its degrees of freedom, each as scores by steps by models."""
    adjustments = [Adjustment(samples, variables) for variables in steps.values()]
    estimates = []
    for residuals, labels in scores:
        values, case = residuals.loc[samples.index].to_numpy(), labels.loc[samples.index].to_numpy()
        sd = pooled_sds(values, case)
        estimates.append([as_d(each.shifts(values, case), sd, len(case)) for each in adjustments])
    return np.moveaxis(np.array(estimates), 2, 0)


def _spread(d: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Measure how much more the shuffles scatter than their errors say; NaN if they do not vary."""
    spread = (d / se).std(axis=0, ddof=1)
    return np.where(spread > 1e-9, spread, np.nan)


def _steadiest(spread: np.ndarray, steps: list[str]) -> np.ndarray:
    """Lend the within-batch spread to the steps before it.

    Shuffles within batches leave differences between batches as they are, so for those steps
    they show only a part of the scatter.
    """
    if "within_batch" in steps:
        position = steps.index("within_batch")
        spread[:position] = np.fmax(spread[:position], spread[position])
    return spread


def _against_null(d: np.ndarray, null: np.ndarray) -> dict[str, np.ndarray]:
    # By this rule a further shuffle falls inside 95% of the time; up to 39, it gives the extremes.
    low, high = np.quantile(null, [0.025, 0.975], axis=0, method="weibull")
    p = (1 + (null >= d - 1e-12).sum(axis=0)) / (1 + len(null))
    columns = {"null_mean": null.mean(axis=0), "null_low": low, "null_high": high, "null_p": p}
    # Where no label can move, the shuffles only repeat the study.
    moved = np.ptp(null, axis=0) > 1e-9 if len(null) > 1 else np.isfinite(null[0])
    return {name: np.where(moved, values, np.nan) for name, values in columns.items()}


def _bessel(n: int) -> float:
    return float(np.sqrt(n / (n - 1))) if n > 1 else np.nan


def _check_design(teachers: pd.DataFrame) -> None:
    case = teachers["case"]
    if min(case.sum(), (~case).sum()) < MIN_GROUP:
        raise Unsupported(
            f"It needs at least {MIN_GROUP} patients and {MIN_GROUP} controls to learn shifts "
            f"from; the study has {case.sum():,} and {(~case).sum():,}."
        )
    if case.groupby(teachers["cohort"]).nunique().max() < 2:
        raise Unsupported(
            "It needs a cohort with both patients and controls. Here cohort and group coincide, so "
            "the effect of disease cannot be estimated."
        )
