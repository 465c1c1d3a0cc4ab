"""Train estimators on a cohort, and test them on people that they have not seen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor

from clockbook.arrays.arguments import checked_betas
from clockbook.arrays.candidates import N_CANDIDATES
from clockbook.arrays.cohort import Cohort
from clockbook.cache import cached, fingerprint
from clockbook.errors import InputError, check_number
from clockbook.models.baseline import PlusCellFraction
from clockbook.models.linear import LinearModel
from clockbook.models.mfss import MFSS
from clockbook.models.rectify import Rectifier
from clockbook.models.targeted import check_limit
from clockbook.models.training import Estimators, Fits, parts
from clockbook.stats.cross_fit import Method
from clockbook.stats.held_out import (
    N_FOLDS,
    N_REPEATS,
    N_SHUFFLES,
    Evaluation,
    evaluate_method,
    with_defaults,
)
from clockbook.stats.labels import aligned, column_names
from clockbook.stats.splitting import deal, linked_groups
from clockbook.stats.transfer import transfer

T = TypeVar("T")
Models: TypeAlias = BaseEstimator | Mapping[str, BaseEstimator]


def evaluate(
    method: Models | Method,
    samples: Cohort | pd.DataFrame,
    *,
    betas: pd.DataFrame | None = None,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    n_shuffles: int = N_SHUFFLES,
    n_candidates: int = N_CANDIDATES,
    seed: int | None = None,
    adjust: Sequence[str] | None = None,
) -> Evaluation:
    """Cross-fit clocks, then train them all again on shuffled labels.

    Inside each training fold, the CpGs are ranked by their correlation with age, gaps are filled,
    and each estimator is trained as by `train`.

    Parameters
    ----------
    method
        A scikit-learn regressor or pipeline, or several by name. A `Rectifier`, and an `MFSS` that
        ranks by shift, must come without `shifts`: they get those of each fold. Or else a function
        from the IDs to train on and to score, to a function from labels to predicted ages.
    samples
        A cohort, or a table with ``age`` and ``case`` and, if known, ``group``, ``cohort``,
        ``batch``, ``donor``, ``sex``, ``smoking`` and ``cell_*``. In a table, boolean ``shifts``
        and ``test`` columns pick those to hold out; without them, all are. Boolean ``train`` and
        ``validation`` columns pick those who teach age; without them, the controls are split.
    betas
        For estimators on a table of samples: their matrix, matched by sample ID.
    n_repeats
        Deals of the folds, whose results are averaged.
    n_shuffles
        The shuffles also set the width of the intervals. With fewer than nine, intervals allow for
        the worst case.
    n_candidates
        How many of the best age-correlated CpGs an estimator is offered, in that order.
    seed
        By default the study's, or 0.
    adjust
        Further columns to allow for, wherever age is. By default the study's.
    """
    settings = {"n_folds": n_folds, "n_repeats": n_repeats, "n_shuffles": n_shuffles}
    return _run(evaluate_method, method, samples, betas, n_candidates, seed, adjust, settings)


def leave_one_disease_out(
    method: Models | Method,
    samples: Cohort | pd.DataFrame,
    *,
    betas: pd.DataFrame | None = None,
    n_folds: int = N_FOLDS,
    n_candidates: int = N_CANDIDATES,
    seed: int | None = None,
    adjust: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Score each disease with models that never saw one of its patients.

    Cohorts that hold only that disease are left out whole. Controls that it shares with other
    diseases are cross-fitted. The arguments are those of `evaluate`, with each patient's disease
    in ``group``.

    Returns
    -------
    A table like `Evaluation.by_disease`. Empty when there is no second disease.
    """
    return _run(transfer, method, samples, betas, n_candidates, seed, adjust, {"n_folds": n_folds})


def train(
    models: Mapping[str, BaseEstimator],
    cohort: Cohort,
    *,
    teachers: Iterable[str] | None = None,
    n_candidates: int = N_CANDIDATES,
) -> dict[str, BaseEstimator]:
    """Fit copies of some named estimators on a cohort's roles, with nobody held out.

    Each is offered the CpGs of `rank_cpgs`, with gaps filled by the training means. It is fitted
    on the ``train`` controls, and stopped on the ``validation`` controls; one that takes no
    ``X_val`` is fitted on both. Signal shifts come from the ``shifts`` samples, or from the IDs in
    `teachers`. A `TargetedClock` learns age from all of these people.
    """
    if not isinstance(models, Mapping):
        raise InputError("Give the estimators by name, as in {'mine': MFSS()}.")
    samples = cohort.samples
    if teachers is not None:
        chosen = aligned(samples, pd.Index(list(teachers)), "row in the cohort").index
        samples = samples.assign(shifts=samples.index.isin(chosen))
    models = _copies(models, samples, cohort.study.seed)
    if any(isinstance(model, PlusCellFraction) for model in models.values()):
        raise InputError("PlusCellFraction is a baseline for evaluate, and gives no clock.")
    return _train(models, replace(cohort, samples=samples), n_candidates)


@cached
def _train(
    models: Mapping[str, BaseEstimator], cohort: Cohort, n_candidates: int
) -> dict[str, BaseEstimator]:
    training = Estimators(models, cohort, n_candidates).training(cohort.samples.index)
    fits = Fits(training, cohort.samples.loc[training.teachers.index, "case"].to_numpy())
    return {name: fits.fitted(model) for name, model in models.items()}


def _run(
    test: Callable[..., T],
    method: Models | Method,
    data: Cohort | pd.DataFrame,
    betas: pd.DataFrame | None,
    n_candidates: int,
    seed: int | None,
    adjust: Sequence[str] | None,
    settings: dict[str, Any],
) -> T:
    if not isinstance(data, Cohort | pd.DataFrame):
        raise InputError("`samples` must be a cohort from load_cohort, or a table of samples.")
    if seed is None:
        seed = data.study.seed if isinstance(data, Cohort) else 0
    check_number("seed", seed, 0, whole=True)
    if adjust is None:
        adjust = data.study.adjust if isinstance(data, Cohort) else ()
    settings = settings | {"adjust": adjust}
    if callable(method) and not hasattr(method, "get_params"):
        samples = data.samples if isinstance(data, Cohort) else data
        return test(method, samples, seed=seed, **settings)
    if isinstance(data, Cohort) != (betas is None):
        raise InputError("Give estimators either a cohort, or a table of samples and `betas`.")
    cohort = data if isinstance(data, Cohort) else _as_cohort(data, betas, seed)
    if "panel" in cohort.samples and cohort.samples["panel"].nunique() > 1:
        raise InputError("The cohort has several panels. Choose one with cohort.in_panel(name).")
    models = _copies(method, cohort.samples, seed)
    for part in (part for model in models.values() for part in parts(model)):
        if isinstance(part, Rectifier | MFSS) and part.shifts is not None:
            raise InputError(
                "Shifts that were measured beforehand may have seen the held-out people. Leave "
                "`shifts` out, so that each fold measures its own."
            )
    return _test(test, models, cohort, n_candidates, settings | {"seed": seed})


@cached
def _test(
    test: Callable[..., T],
    models: Mapping[str, BaseEstimator],
    cohort: Cohort,
    n_candidates: int,
    settings: dict[str, Any],
) -> T:
    return test(Estimators(models, cohort, n_candidates), cohort.samples, **settings)


def _copies(given: Any, samples: pd.DataFrame, seed: int) -> dict[str, BaseEstimator]:
    """Give checked, seeded and unfitted copies of one estimator or several, by name."""
    named = given if isinstance(given, Mapping) else {_name(given): given}
    if not named:
        raise InputError("Give at least one estimator.")
    for name, model in named.items():
        inner = model.model if isinstance(model, PlusCellFraction) else model
        if not (isinstance(inner, BaseEstimator) and is_regressor(inner)):
            raise InputError(
                f"{name!r} is not a scikit-learn regressor, such as MFSS(). For a clock that is "
                "already trained, use evaluate_scores."
            )
    models = {name: clone(model) for name, model in named.items()}
    for part in (part for model in models.values() for part in parts(model)):
        if isinstance(part, LinearModel):
            part.check_settings()
        elif isinstance(part, PlusCellFraction):
            check_limit(part.budget, part.allowance)
            column_names(
                part.column, samples.select_dtypes(float).dropna(axis=1, how="all").columns
            )
        if getattr(part, "random_state", 0) is None:
            part.set_params(random_state=seed)
    return models


def _name(model: Any) -> str:
    return type(model.steps[-1][1] if hasattr(model, "steps") else model).__name__.lower()


@dataclass(frozen=True, eq=False)
class _Matrix:
    """Betas in memory, read as a cohort reads a store."""

    frame: pd.DataFrame

    @property
    def cpgs(self) -> pd.Index:
        return self.frame.columns

    @property
    def samples(self) -> pd.Index:
        return self.frame.index

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.frame)

    def select(self, cpgs: pd.Index) -> pd.DataFrame:
        return self.frame[cpgs]


def _as_cohort(samples: pd.DataFrame, betas: pd.DataFrame, seed: int) -> Cohort:
    # In order of ID, as in any cohort, so that the order of the rows changes no fold.
    samples = with_defaults(samples).sort_index(key=lambda ids: ids.astype("str"))
    betas = aligned(checked_betas(betas), samples, "row of betas").rename(columns=str)
    roles = samples.filter(["train", "validation"])
    if roles.shape[1] == 1 or not all(map(pd.api.types.is_bool_dtype, roles.dtypes)):
        raise InputError("Give both 'train' and 'validation' as True or False, or neither.")
    if roles.empty:
        donors, case = linked_groups(samples.filter(["donor"])).to_numpy(), samples["case"]
        part = deal(donors, np.asarray(case), n_folds=4, seed=seed)
        samples = samples.assign(train=~case & (part > 0), validation=~case & (part == 0))
    samples = samples.assign(source="betas", panel="", matrix_id=samples.index)
    return Cohort(samples, {"betas": _Matrix(betas)})  # type: ignore[dict-item]
