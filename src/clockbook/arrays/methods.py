"""Ways of training clocks on a panel, in the form that cross-fitting can rerun."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.arrays.cohort import Cohort
from clockbook.arrays.paths import Path
from clockbook.arrays.recipes import (
    MIN_TRAIN,
    MIN_VALIDATION,
    N_CANDIDATES,
    Recipe,
    Trainer,
    prepare,
)
from clockbook.arrays.shifts import ShiftMethod, shift_values
from clockbook.arrays.signed_net import ValidatedNet
from clockbook.arrays.targeting import Blend, Targeting
from clockbook.clocks.clock import Clock
from clockbook.errors import Unsupported
from clockbook.stats.adjustment import is_known

Fit = Callable[[pd.Series], pd.DataFrame]

NET_ON_MFSS, SIGNED_NET = "elastic_net_on_mfss", "signed_elastic_net"
TARGETED, CELL_FREE = "targeted", "targeted_cell_free"
LABELS = {
    NET_ON_MFSS: "Elastic net on mFSS CpGs",
    SIGNED_NET: "Sign-constrained elastic net",
    TARGETED: "Targeted",
    CELL_FREE: "Targeted, cell-free",
}
# Multiples of the age-only error at which the frontier is traced.
ALLOWANCES = (1.0, 1.05, 1.15, 1.3, 1.6, 2.0, 2.5)


@dataclass(frozen=True, eq=False)
class Rectification:
    """The paper's recipes and, with `nets`, its two elastic nets.

    Weights come from the ``train`` controls, stopping from the ``validation`` controls and signs
    from the ``shifts`` samples. The first net refits the CpGs of the last recipe, with free signs.
    """

    panel: Cohort
    recipes: tuple[Recipe, ...]
    shift_method: ShiftMethod = "adjusted"
    n_candidates: int = N_CANDIDATES
    nets: bool = False

    @property
    def peak_bytes(self) -> int:
        """Roughly what one fold holds: the cross-products, and a few copies of the betas."""
        n_cpgs = min(self.n_candidates, len(self.panel.cpgs))
        return 8 * n_cpgs * (n_cpgs + 3 * len(self.panel))

    def __call__(self, training: pd.Index, scored: pd.Index) -> Fit:
        trainer = _prepare(self.panel, training, self.n_candidates)
        people = self.panel.subset(self.panel.samples.eval("shifts or test"))
        X, index = trainer.matrix(people), people.samples.index
        teaches = index.isin(training) & people.samples["shifts"]
        teachers, shifted = people.samples[teaches], X[teaches]
        cohorts = pd.factorize(teachers["cohort"])[0]
        net = self._net(trainer, training) if self.nets else None

        def fit(case: pd.Series) -> pd.DataFrame:
            labels = case.loc[teachers.index]
            shifts = shift_values(
                shifted, teachers["age"], labels, cohort=cohorts, method=self.shift_method
            )
            paths = _search(trainer, self.recipes, shifts)
            clocks = {name: (path.coef, path.intercept) for name, path in paths.items()}
            if net:
                clocks[NET_ON_MFSS] = net.fit(columns=paths[self.recipes[-1].name].coef != 0)
                clocks[SIGNED_NET] = net.fit(signs=shifts)
            coefs, intercepts = zip(*clocks.values(), strict=True)
            return pd.DataFrame(X @ np.transpose(coefs) + intercepts, index, [*clocks])

        return fit

    def _net(self, trainer: Trainer, training: pd.Index) -> ValidatedNet:
        parts = [self.panel.subset(training).with_role(role) for role in ("train", "validation")]
        (X, y), (X_val, y_val) = ((trainer.matrix(p), p.samples["age"].to_numpy()) for p in parts)
        return ValidatedNet(X, y, X_val, y_val)


def _search(trainer: Trainer, recipes: Sequence[Recipe], shifts: np.ndarray) -> dict[str, Path]:
    """Fit each recipe, borrowing a more patient search that never needed its extra patience."""
    paths: dict[Recipe, Path] = {}
    for recipe in sorted(recipes, key=lambda recipe: -recipe.patience):
        alike = (
            path
            for other, path in paths.items()
            if (other.rectified, other.by_shift) == (recipe.rectified, recipe.by_shift)
            and _longest_wait(path) < recipe.patience
        )
        paths[recipe] = next(alike, None) or trainer.fit(recipe, shifts)
    return {recipe.name: paths[recipe] for recipe in recipes}


def _longest_wait(path: Path) -> int:
    """Count the most steps that passed, on the way to the best model, without a lower error."""
    lowest = np.minimum.accumulate(path.validation_mse[: path.k])
    return int(np.unique(lowest, return_counts=True)[1].max(initial=0))


@dataclass(frozen=True, eq=False)
class Targeted:
    """The targeted clock and, where cell fractions are known, its cell-free form.

    It has the same candidate CpGs and the same people as `Rectification`, but all of those people
    teach it age. Each of `allowances` adds a model named like ``targeted@1.3``.
    """

    panel: Cohort
    budget: float | None = None
    n_candidates: int = N_CANDIDATES
    allowances: tuple[float, ...] = ()

    @property
    def peak_bytes(self) -> int:
        """Roughly what one fold holds: copies of the betas, and their factorisation."""
        return 8 * min(self.n_candidates, len(self.panel.cpgs)) * 7 * len(self.panel)

    def __call__(self, training: pd.Index, scored: pd.Index) -> Fit:
        trainer, samples = _prepare(self.panel, training, self.n_candidates), self.panel.samples
        X = trainer.matrix(self.panel)
        targeting, teachers = self._targeting(X, training)
        wanted = samples.eval("shifts or test").to_numpy()
        X, index, anchors = X[wanted], samples.index[wanted], ~teachers.isin(scored)
        forms = self._forms()

        def fit(case: pd.Series) -> pd.DataFrame:
            labels, names, blends = case.loc[teachers].to_numpy(), [], []
            for form in forms:
                names += [form, *(f"{form}@{allowance:g}" for allowance in self.allowances)]
                blends += targeting.blends(
                    labels, self.budget, allowances=self.allowances, cell_free=form == CELL_FREE
                )
            predicted = X @ np.transpose([b.coef for b in blends]) + [b.intercept for b in blends]
            inner = np.transpose([blend.held_out[anchors] for blend in blends])
            predicted[index.get_indexer(teachers[anchors])] = inner
            return pd.DataFrame(predicted, index, names)

        return fit

    def clocks(self) -> dict[str, tuple[Clock, Blend]]:
        """Train each form once with nobody held out, for use on new samples."""
        samples = self.panel.samples
        trainer = _prepare(self.panel, samples.index, self.n_candidates)
        targeting, teachers = self._targeting(trainer.matrix(self.panel), samples.index)
        case, clocks = samples.loc[teachers, "case"].to_numpy(), {}
        for form in self._forms():
            (blend,) = targeting.blends(case, self.budget, cell_free=form == CELL_FREE)
            weights = pd.Series(blend.coef, trainer.cpgs)
            clock = Clock(form, weights, blend.intercept, trainer.means, LABELS[form])
            clocks[form] = clock, blend
        return clocks

    def _forms(self) -> tuple[str, ...]:
        has_cells = is_known(self.panel.samples.query("shifts"), "cells")
        return (TARGETED, CELL_FREE) if has_cells else (TARGETED,)

    def _targeting(self, X: np.ndarray, training: pd.Index) -> tuple[Targeting, pd.Index]:
        samples = self.panel.samples
        used = samples.index.isin(training) & samples.eval("train or validation or shifts")
        people = samples.assign(labelled=samples["shifts"], screened=samples["train"])[used]
        return Targeting(X[used], people), people.index[people["labelled"]]


def _prepare(panel: Cohort, training: pd.Index, n_candidates: int) -> Trainer:
    """Screen and fill from the training samples alone, among the CpGs of the whole panel."""
    samples = panel.samples.loc[training]
    n_train, n_validation = samples["train"].sum(), samples["validation"].sum()
    if n_train < MIN_TRAIN or n_validation < MIN_VALIDATION:
        raise Unsupported(
            f"It needs at least {MIN_TRAIN} controls to train on and {MIN_VALIDATION} to validate "
            f"on in every fold; one fold has {n_train:,} and {n_validation:,}."
        )
    # Case status is withheld: under a shuffle, the true one must not reach the method.
    return prepare(replace(panel, samples=samples.drop(columns=["case", "group"])), n_candidates)
