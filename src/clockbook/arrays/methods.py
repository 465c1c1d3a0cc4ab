"""Ways of training clocks on a panel, in the form that cross-fitting can rerun."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.coherence import ShiftMethod, shift_values
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.recipes import (
    MIN_TRAIN,
    MIN_VALIDATION,
    N_CANDIDATES,
    Recipe,
    Trainer,
    prepare,
)
from clockbook.arrays.signed_net import ValidatedNet
from clockbook.arrays.targeting import Blend, Targeting
from clockbook.errors import Unsupported
from clockbook.evaluation.effects import is_known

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

    def __call__(self, training: pd.Index, scored: pd.Index) -> Fit:
        trainer, samples = _prepare(self.panel, training, self.n_candidates), self.panel.samples
        X = pd.DataFrame(trainer.matrix(self.panel), samples.index, copy=False)
        train, validation, teachers = (
            samples.loc[training].query(role) for role in ("train", "validation", "shifts")
        )
        shifted, cohorts = X.loc[teachers.index].to_numpy(), pd.factorize(teachers["cohort"])[0]
        if self.nets:
            parts = [(X.loc[people.index], people["age"]) for people in (train, validation)]
            net = ValidatedNet(*(each.to_numpy(dtype=float) for part in parts for each in part))

        def fit(case: pd.Series) -> pd.DataFrame:
            labels = case.loc[teachers.index]
            shifts = shift_values(
                shifted, teachers["age"], labels, cohort=cohorts, method=self.shift_method
            )
            paths = {recipe.name: trainer.fit(recipe, shifts) for recipe in self.recipes}
            clocks = {name: (path.coef, path.intercept) for name, path in paths.items()}
            if self.nets:
                clocks[NET_ON_MFSS] = net.fit(columns=paths[self.recipes[-1].name].coef != 0)
                clocks[SIGNED_NET] = net.fit(signs=shifts)
            coefs, intercepts = zip(*clocks.values(), strict=True)
            return pd.DataFrame(X.to_numpy() @ np.transpose(coefs) + intercepts, X.index, [*clocks])

        return fit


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

    def __call__(self, training: pd.Index, scored: pd.Index) -> Fit:
        trainer = _prepare(self.panel, training, self.n_candidates)
        X, index = trainer.matrix(self.panel), self.panel.samples.index
        targeting, teachers = self._targeting(X, training)
        anchors = ~teachers.isin(scored)

        def fit(case: pd.Series) -> pd.DataFrame:
            blends = self._blends(targeting, case.loc[teachers])
            coefs, intercepts, held_out = (
                np.transpose([getattr(blend, name) for blend in blends.values()])
                for name in ("coef", "intercept", "held_out")
            )
            predicted = X @ coefs + intercepts
            predicted[index.get_indexer(teachers[anchors])] = held_out[anchors]
            return pd.DataFrame(predicted, index, [*blends])

        return fit

    def clocks(self) -> dict[str, tuple[LinearClock, Blend]]:
        """Train once with nobody held out, for use on new samples."""
        samples = self.panel.samples
        trainer = _prepare(self.panel, samples.index, self.n_candidates)
        targeting, teachers = self._targeting(trainer.matrix(self.panel), samples.index)
        blends = replace(self, allowances=())._blends(targeting, samples.loc[teachers, "case"])
        clocks = {}
        for name, blend in blends.items():
            weights = pd.Series(blend.coef, trainer.cpgs)
            clock = LinearClock(name, weights, blend.intercept, trainer.means, LABELS[name])
            clocks[name] = clock, blend
        return clocks

    def _targeting(self, X: np.ndarray, training: pd.Index) -> tuple[Targeting, pd.Index]:
        samples = self.panel.samples
        used = samples.index.isin(training) & samples.eval("train or validation or shifts")
        people = samples[used].assign(labelled=samples["shifts"], screened=samples["train"])
        return Targeting(X[used], people), people.index[people["labelled"]]

    def _blends(self, targeting: Targeting, case: pd.Series) -> dict[str, Blend]:
        has_cells = is_known(self.panel.samples.query("shifts"), "cells")
        blends = {}
        for name in (TARGETED, CELL_FREE) if has_cells else (TARGETED,):
            names = [name, *(f"{name}@{allowance:g}" for allowance in self.allowances)]
            found = targeting.blends(
                case.to_numpy(), self.budget, allowances=self.allowances, cell_free=name != TARGETED
            )
            blends.update(zip(names, found, strict=True))
        return blends


@dataclass(frozen=True, eq=False)
class Untrained:
    """Clocks that learn nothing from the study, given as their scores: samples by clocks."""

    scores: pd.DataFrame

    def __call__(self, training: pd.Index, scored: pd.Index) -> Fit:
        return lambda case: self.scores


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
