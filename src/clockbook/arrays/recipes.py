"""The four mFSS models of Skinner et al. (2025), trained on a panel of cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

import numpy as np
import pandas as pd

from clockbook.arrays.cohort import Cohort
from clockbook.arrays.cpg_measures import age_trends
from clockbook.arrays.paths import NestedModels, Path
from clockbook.arrays.ranking import by_size
from clockbook.arrays.shifts import ShiftMethod, shift_values
from clockbook.cache import cached
from clockbook.clocks.clock import Clock
from clockbook.errors import Unsupported
from clockbook.study import Study

N_CANDIDATES = 10_000
MAX_CANDIDATES = 50_000
MIN_TRAIN, MIN_VALIDATION = 20, 8
MIN_COVERAGE = 0.8
"""A candidate must have a value in this share of the samples of every source."""

_NOTHING_VARIES = "It needs CpGs and ages that vary among the training controls."


class Weighted(Protocol):
    """Any linear model with one weight for each candidate."""

    @property
    def coef(self) -> np.ndarray: ...

    @property
    def intercept(self) -> float: ...


@dataclass(frozen=True)
class Recipe:
    """How one model orders and constrains its CpGs.

    Attributes
    ----------
    patience
        Steps without a lower validation error that end the search.
    rectified
        Whether each weight must have the sign of its CpG's shift.
    by_shift
        Whether CpGs enter by the size of their shift, and not of their correlation with age.
    """

    name: str
    label: str
    patience: int
    rectified: bool = False
    by_shift: bool = False


BASIC = Recipe("mfss", "Basic mFSS", 150)
RECTIFIED = Recipe("rectified_mfss", "Rectified mFSS", 800, rectified=True)
SHIFT_RANKED = Recipe("shift_ranked_mfss", "Shift-ranked mFSS", 800, rectified=True, by_shift=True)
IR_MFSS = Recipe("ir_mfss", "IR-mFSS", 1800, rectified=True, by_shift=True)


def shift_method(study: Study, choice: Literal["auto"] | ShiftMethod = "auto") -> ShiftMethod:
    """Resolve ``"auto"``: the paper's shifts for its own data, adjusted ones for any other."""
    if choice != "auto":
        return choice
    return "paper" if study.is_about_papers else "adjusted"


@dataclass(frozen=True, eq=False)
class Trainer:
    """Candidate CpGs with their training and validation data, ready for any number of fits.

    Attributes
    ----------
    age_r
        Correlation with age in the training samples, by candidate, strongest first.
    means
        Training mean of each candidate, which fills its gaps in every cohort.
    """

    age_r: pd.Series
    means: pd.Series
    models: NestedModels

    @classmethod
    def from_betas(
        cls,
        betas: pd.DataFrame,
        age: pd.Series,
        validation_betas: pd.DataFrame,
        validation_age: pd.Series,
    ) -> Self:
        """Rank every CpG of `betas` by its correlation with age, and fill the gaps."""
        trends = age_trends(betas, age)
        trends = trends.iloc[by_size(trends["r"])].dropna(subset="r")
        if trends.empty:
            raise Unsupported(_NOTHING_VARIES)
        models = NestedModels(
            _filled(betas, trends["mean"]),
            age.loc[betas.index].to_numpy(dtype=float),
            _filled(validation_betas, trends["mean"]),
            validation_age.loc[validation_betas.index].to_numpy(dtype=float),
        )
        return cls(trends["r"], trends["mean"], models)

    @property
    def cpgs(self) -> pd.Index:
        """The candidates, in the order of every array that goes in or comes out."""
        return self.age_r.index

    def matrix(self, samples: Cohort | pd.DataFrame) -> np.ndarray:
        """Give samples by candidates, with gaps filled by the training means."""
        betas = samples.betas(self.cpgs) if isinstance(samples, Cohort) else samples
        return _filled(betas, self.means)

    def fit(self, recipe: Recipe, shifts: np.ndarray | None = None) -> Path:
        """Run one search. A rectified recipe needs the signal shift of each candidate."""
        if not recipe.rectified:
            return self.models.free(patience=recipe.patience)
        if shifts is None:
            raise ValueError(f"{recipe.label} needs signal shifts.")
        order = by_size(shifts) if recipe.by_shift else None
        return self.models.signed(shifts, order, patience=recipe.patience)

    def clock(
        self,
        model: Weighted,
        name: str,
        *,
        label: str = "",
        provenance: Mapping[str, str] | None = None,
    ) -> Clock:
        """Turn a model of the candidates, such as a search's best, into a clock on raw betas."""
        return Clock(
            name,
            weights=pd.Series(model.coef, self.cpgs)[model.coef != 0],
            intercept=model.intercept,
            means=self.means,
            label=label,
            provenance=provenance or {},
        )


def prepare(panel: Cohort, n_candidates: int = N_CANDIDATES) -> Trainer:
    """Screen a panel's CpGs in its training controls, and load the best for fitting.

    Raises
    ------
    Unsupported
        If the panel has too few controls, or no usable CpG.
    """
    train, validation = panel.with_role("train"), panel.with_role("validation")
    if len(train) < MIN_TRAIN or len(validation) < MIN_VALIDATION:
        raise Unsupported(
            f"It needs at least {MIN_TRAIN} controls to train on and {MIN_VALIDATION} to validate "
            f"on; the study has {len(train):,} and {len(validation):,}."
        )
    cpgs = candidates(panel, n_candidates)
    return Trainer.from_betas(
        train.betas(cpgs), train.samples["age"], validation.betas(cpgs), validation.samples["age"]
    )


@cached
def candidates(panel: Cohort, n_candidates: int) -> pd.Index:
    """Find the CpGs that track age best in training, among those that the whole panel covers.

    The array is read in blocks. SNP probes are left out, as in the paper.
    """
    if panel.cpgs.empty:
        raise Unsupported("It needs CpGs that all the cohorts share, and there are none.")
    train = panel.with_role("train")
    # Stripped to what the screen reads, so that folds with the same controls share one screen.
    ranked = train.cpgs[
        _screen(replace(train, samples=train.samples[["age", "source", "matrix_id"]]))
    ]
    ranked, chosen = ranked[panel.cpgs.get_indexer(ranked) >= 0], ranked[:0]
    if ranked.empty:
        raise Unsupported(_NOTHING_VARIES)
    for start in range(0, len(ranked), N_CANDIDATES):
        seen = panel.betas(ranked[start : start + N_CANDIDATES]).notna()
        coverage = seen.groupby(panel.samples["source"]).mean().min()
        chosen = chosen.append(coverage.index[coverage >= MIN_COVERAGE])
        if len(chosen) >= n_candidates:
            break
    if chosen.empty:
        raise Unsupported(
            f"It needs CpGs with values in at least {MIN_COVERAGE:.0%} of every cohort's samples."
        )
    return chosen[:n_candidates]


@cached
def _screen(train: Cohort) -> np.ndarray:
    """Rank a whole array, as positions in `train.cpgs`. Ties go by name, not by a file's order."""
    r = age_trends(train.blocks(), train.samples["age"])["r"].dropna().sort_index()
    r = r[~r.index.str.match(r"rs\d")]
    return train.cpgs.get_indexer(r.index[by_size(r)]).astype(np.int32)


def cohort_shifts(people: Cohort, cpgs: pd.Index, method: ShiftMethod) -> pd.Series:
    """Measure the signal shifts of some CpGs between a cohort's patients and its controls."""
    samples = people.samples
    shifts = shift_values(
        people.betas(cpgs).to_numpy(dtype=np.float64),
        samples["age"],
        samples["case"],
        cohort=samples["cohort"],
        method=method,
    )
    return pd.Series(shifts, cpgs, name="signal_shift")


def _filled(betas: pd.DataFrame, means: pd.Series) -> np.ndarray:
    values = betas.reindex(columns=means.index).to_numpy(dtype=np.float64)
    return np.where(np.isnan(values), means.to_numpy(), values)
