"""One evaluation for any clock or training method: in-sample, held out, adjusted and shuffled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from clockbook.errors import InputError, Unsupported, check_number
from clockbook.stats.adjustment import (
    STEPS,
    Adjustment,
    BatchDesign,
    as_d,
    batch_design,
    known_steps,
)
from clockbook.stats.cross_fit import Method, cross_fit, less_offsets, shuffle_labels, splits
from clockbook.stats.effect_sizes import critical_value, pooled_sds
from clockbook.stats.group_effects import comparisons
from clockbook.stats.labels import aligned, column_names, with_status
from clockbook.stats.splitting import folds, stratum_codes

N_FOLDS, N_REPEATS, N_SHUFFLES = 5, 3, 39
SAME = "shifts_held_out"
COLUMNS = {step: f"{step}_d" for step in ("in_sample", SAME, *STEPS)} | {"plain": "cohens_d"}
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
        By ``model`` and ``step``: ``d`` with its 95% interval ``d_low`` to ``d_high``, and over
        deals of the folds its ``d_seed_sd``, ``d_min`` and ``d_max``. The steps are ``in_sample``,
        which has no interval; ``shifts_held_out``, for those same people when held out; then, for
        all who are scored, ``plain``, ``age_adjusted``, ``within_batch``, ``cell_adjusted`` and
        ``fully_adjusted``, as far as the samples allow. Shuffles that keep the link between batch
        and group add ``null_mean``, their central 95% ``null_low`` to ``null_high``, and the
        one-sided ``null_p``. In sample, ``free_null_mean`` and so on ignore batches.
    control_mae
        Held-out mean absolute error of each model in controls, in years.
    residuals
        The held-out residuals, for each fold seed.
    apart
        Which of batch and donor the folds keep apart.
    samples
        Those who were scored.
    batches
        How patients and controls lie across batches: see `batch_design`.
    n_shuffles
        The runs behind each null.
    adjust
        Further columns that ``age_adjusted`` and every later step allow for.
    """

    effects: pd.DataFrame
    control_mae: pd.Series
    residuals: tuple[pd.DataFrame, ...] = field(repr=False)
    apart: tuple[str, ...]
    samples: pd.DataFrame = field(repr=False)
    batches: BatchDesign
    n_shuffles: int = 0
    inflation: float = field(default=WORST_INFLATION, repr=False)
    adjust: tuple[str, ...] = ()

    @property
    def step(self) -> str:
        """The step to judge by: at equal age, and within batches if they hold both groups.

        It is empty where group cannot be told apart from batch, so that there is no verdict.
        """
        return _main_step(self.batches)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each ``model``, as in ``held_out.csv``.

        After ``cohort`` and ``control_mae`` comes each step's d: ``in_sample_d``,
        ``shifts_held_out_d``, ``cohens_d``, ``age_adjusted_d`` and so on, NaN where the samples do
        not allow it. ``d`` repeats that of `step`. Then come the other `effects` of each, such as
        ``cohens_d_low``, and the sizes of the groups.
        """
        models, case = self.control_mae.index.rename("model"), self.samples["case"]
        cohorts = self.samples["cohort"].unique()
        columns = {"cohort": cohorts[0] if len(cohorts) == 1 else "all"}
        columns |= {"control_mae": self.control_mae}
        for step, name in (*COLUMNS.items(), (self.step, "d")):
            rows = self.effects.reindex([(model, step) for model in models]).set_axis(models)
            unused = "^d_" if step == "in_sample" else "^free_"
            for column, values in rows.drop(columns=rows.filter(regex=unused).columns).items():
                columns[f"{name}_{str(column).removeprefix('d').lstrip('_')}".rstrip("_")] = values
        columns |= {"n_control": (~case).sum(), "n_case": case.sum()}
        columns |= {"n_repeats": len(self.residuals), "n_shuffles": self.n_shuffles}
        table, first = pd.DataFrame(columns, models), ["cohort", "control_mae", *COLUMNS.values()]
        return table[[*first, *table.columns.difference(first, sort=False)]]

    @cached_property
    def by_disease(self) -> pd.DataFrame:
        """Each disease against the controls of its own cohorts, if there are ten of both.

        By ``disease``, ``model`` and ``step``: ``d``, ``d_low``, ``d_high``, ``control_mae``, and
        ``main``, which marks the step to judge that disease by.
        """
        diseases = comparisons(self.samples, min_people=MIN_GROUP)
        return disease_effects(
            {name: (people, self.residuals, self.inflation) for name, people in diseases.items()},
            self.adjust,
        )


def evaluate_method(
    method: Method,
    samples: pd.DataFrame,
    *,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    n_shuffles: int = N_SHUFFLES,
    seed: int = 0,
    adjust: Sequence[str] = (),
) -> Evaluation:
    """Do the work of `clockbook.evaluate`, for a method in its most general form."""
    check_number("n_repeats", n_repeats, 1, 50, whole=True)
    check_number("n_shuffles", n_shuffles, 0, 10_000, whole=True)
    samples = with_defaults(samples)
    adjust = covariates(adjust, samples)
    scored = samples[samples["shifts"] | samples["test"]]
    _check_design(teachers := samples[samples["shifts"]])
    design, case = batch_design(scored), samples["case"]
    first, *others = (
        folds(samples, n_folds=n_folds, seed=seed + k, nested=False) for k in range(n_repeats)
    )
    shuffle = partial(shuffle_labels, samples, first, n_shuffles=n_shuffles, seed=seed)
    tied = shuffle(unit="batch", within=["cohort", "fold"]) if design == "nested" else shuffle()
    free = shuffle(within=["cohort"]) if design != "unknown" else []
    runs = [
        ([(samples.index, teachers.index)], [case, *tied, *free]),
        (splits(first), [case, *tied]),
    ]
    runs += [(splits(each), [case]) for each in others]
    fitted, (observed, *shuffled), *repeats = cross_fit(method, samples, runs)

    residuals = tuple(frame.loc[scored.index] for frame in (observed, *(r[0] for r in repeats)))
    real, null = [(r, case) for r in residuals], list(zip(shuffled, tied, strict=True))
    held_out = summarise(scored, real, null, steps=steps_for(scored, design, adjust))
    same = held_out if len(teachers) == len(scored) else _plain(teachers, real, null)
    same = same.xs("plain", level="step", drop_level=False).rename({"plain": SAME}, level="step")
    own, *own_null = zip(fitted, runs[0][1], strict=True)
    in_sample = partial(summarise, teachers, [own], steps={"in_sample": ()})
    unbatched = in_sample(own_null[len(tied) :] or own_null).filter(regex="^null_")
    inside = in_sample(own_null[: len(tied)]).join(unbatched.add_prefix("free_"))
    effects = pd.concat([inside.assign(d_low=np.nan, d_high=np.nan), same, held_out])
    effects, errors = effects.loc[observed.columns], _control_mae(residuals, scored)
    return Evaluation(
        effects, errors, residuals, first.apart, scored, design, n_shuffles, adjust=adjust
    )


def evaluate_scores(
    residuals: pd.DataFrame, samples: pd.DataFrame, *, adjust: Sequence[str] = ()
) -> Evaluation:
    """Evaluate clocks that learned nothing from these samples, and so need no folds.

    Parameters
    ----------
    residuals
        Samples by clocks; NaN is left out. Each cohort's controls set its offset.
    samples
        As for `evaluate`, matched by sample ID.
    adjust
        Further columns to allow for, wherever age is.
    """
    residuals = pd.DataFrame(residuals).dropna(how="all")
    samples = with_defaults(aligned(samples, residuals, "row in `samples`"))
    if samples["case"].nunique() < 2:
        raise Unsupported("It needs scores of both patients and controls.")
    errors, case = residuals.loc[samples.index].to_numpy(dtype=float), samples["case"]
    errors = less_offsets(errors, ~case.to_numpy(), stratum_codes(samples, ["cohort"]))
    centred, design = pd.DataFrame(errors, samples.index, residuals.columns), batch_design(samples)
    steps = steps_for(samples, design, adjust := covariates(adjust, samples))
    effects = summarise(samples, [(centred, case)], steps=steps, inflation=1.0)
    mae = _control_mae([centred], samples)
    return Evaluation(effects, mae, (centred,), (), samples, design, inflation=1.0, adjust=adjust)


def disease_effects(
    tests: Mapping[str, tuple[pd.DataFrame, Sequence[pd.DataFrame], float]],
    adjust: Sequence[str] = (),
) -> pd.DataFrame:
    """Make `Evaluation.by_disease` from each disease's people, residuals and inflation."""
    tables, columns = {}, ["d", "d_low", "d_high", "control_mae", "main"]
    for disease, (people, residuals, inflation) in tests.items():
        design, observed = batch_design(people), [(each, people["case"]) for each in residuals]
        table = summarise(
            people, observed, steps=steps_for(people, design, adjust), inflation=inflation
        )
        table = table.join(_control_mae(residuals, people).rename("control_mae"), on="model")
        tables[disease] = table.assign(main=table.index.isin([_main_step(design)], level="step"))
    if not tables:
        index = pd.MultiIndex.from_arrays([[], [], []], names=["disease", "model", "step"])
        return pd.DataFrame(index=index, columns=columns, dtype=float).astype({"main": bool})
    return pd.concat(tables, names=["disease"])[columns]


def with_defaults(samples: pd.DataFrame) -> pd.DataFrame:
    """Keep those whose status is known; put them in a cohort, and give them roles, if need be."""
    samples = with_status(samples)
    (column,) = column_names("age", samples.columns)
    has_ages = pd.api.types.is_numeric_dtype(samples[column]) and samples[column].notna().all()
    if not (has_ages and samples.index.is_unique):
        raise InputError("`samples` needs one row for each sample ID, each with a numeric 'age'.")
    roles = samples.filter(["shifts", "test"])
    if not roles.isin([True, False, 0, 1]).all(axis=None):
        raise InputError("The columns 'shifts' and 'test' must be True or False. Rename others.")
    cohort = samples.get("cohort", pd.Series(index=samples.index, dtype="str"))
    return samples.assign(
        cohort=cohort.astype("str").fillna("all"),
        shifts=roles["shifts"].astype(bool) if "shifts" in roles else not roles.shape[1],
        test=roles["test"].astype(bool) if "test" in roles else not roles.shape[1],
    )


def covariates(names: str | Sequence[str], samples: pd.DataFrame) -> tuple[str, ...]:
    """Check the names of further covariates. How batches enter is for their design to say."""
    return tuple(name for name in column_names(names, [*samples, "cells"]) if name != "batch")


def steps_for(
    samples: pd.DataFrame, design: BatchDesign, adjust: Sequence[str] = ()
) -> dict[str, tuple[str, ...]]:
    """List the steps that some samples allow. A batch that is the unit has no intercept."""
    steps = {"plain": (), "age_adjusted": ()} | known_steps(samples)
    steps = {step: tuple(dict.fromkeys([*own, *adjust])) for step, own in steps.items()}
    steps["plain"] = ()
    if design != "nested":
        return steps
    del steps["within_batch"]
    return {step: tuple(v for v in names if v != "batch") for step, names in steps.items()}


def _main_step(design: BatchDesign) -> str:
    return {"shared": "within_batch", "confounded": ""}.get(design, "age_adjusted")


def _control_mae(residuals: Sequence[pd.DataFrame], people: pd.DataFrame) -> pd.Series:
    controls = people.index[~people["case"]]
    return pd.concat(frame.loc[controls] for frame in residuals).abs().mean()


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
    table |= {"d_min": d.min(axis=0), "d_max": d.max(axis=0)}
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
    adjustments: dict[bytes, list[Adjustment]] = {}
    estimates = np.full((len(scores), len(steps), 3, scores[0][0].shape[1]), np.nan)
    # Side by side, so that the samples are looked up once.
    residuals, labels = (
        pd.concat(each, axis="columns").loc[samples.index].to_numpy()
        for each in zip(*scores, strict=True)
    )
    by_run = np.hsplit(residuals, len(scores))
    for found, values, case in zip(estimates, by_run, labels.T.astype(bool), strict=True):
        # Models that score the same samples share the work of one regression.
        patterns = [known.tobytes() for known in ~np.isnan(values).T]
        for pattern in set(patterns):
            rows, columns = np.frombuffer(pattern, bool), [each == pattern for each in patterns]
            own, flags = values[np.ix_(rows, columns)], case[rows]
            if flags.all() or not flags.any():
                continue
            if pattern not in adjustments:
                adjustments[pattern] = [Adjustment(samples[rows], each) for each in steps.values()]
            sd = pooled_sds(own, flags)
            shifts = (each.shifts(own, flags) for each in adjustments[pattern])
            found[..., columns] = [as_d(each, sd, len(flags)) for each in shifts]
    return np.moveaxis(estimates, 2, 0)


def _plain(samples: pd.DataFrame, real: Sequence[Scores], null: Sequence[Scores]) -> pd.DataFrame:
    """Summarise the first step, with the one from which it borrows the width of its interval."""
    steps = steps_for(samples, batch_design(samples))
    kept = {step: names for step, names in steps.items() if step in ("plain", "within_batch")}
    return summarise(samples, real, null, steps=kept)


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
