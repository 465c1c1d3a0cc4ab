"""What an elastic net trained on patients and controls together does with a disease's CpGs.

Box 1 of Skinner et al. (2025) plots weight against disease shift. Noisy CpGs tend to have large
shifts and unusual weights for other reasons, so each net here has a twin, trained on the same
people with the shift taken out of the patients. What differs between the two is the shift's doing.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from clockbook.arrays.arguments import checked_ages, checked_betas
from clockbook.arrays.shifts import shift_values
from clockbook.cache import cached
from clockbook.errors import InputError, check_number
from clockbook.stats.effect_sizes import critical_value
from clockbook.stats.labels import aligned, column_names, with_status
from clockbook.stats.splitting import deal, linked_groups

TOP_SHARE = 0.1
N_JACKKNIFE_GROUPS = 10


@dataclass(frozen=True)
class TwinNets:
    """Nets trained with and without the disease shift, at each ``alpha`` and ``l1_ratio``.

    Attributes
    ----------
    weights
        For each setting and ``cpg``: ``shift``, ``weight`` and ``twin_weight``.
    summary
        For each setting: ``n_selected`` CpGs; ``rho``, the rank correlation of |weight| with
        |shift|; ``weight_kept``, the weight on the tenth of CpGs with the largest shifts over
        the twin's, with its 95% interval from ``kept_low`` to ``kept_high``; and ``age_shift``
        and ``twin_age_shift``, the years that the shifts add to a patient's prediction.
    """

    weights: pd.DataFrame
    summary: pd.DataFrame


@cached
def twin_nets(
    betas: pd.DataFrame,
    samples: pd.DataFrame,
    *,
    alphas: Sequence[float],
    l1_ratios: Sequence[float],
    seed: int = 0,
) -> TwinNets:
    """Fit an elastic net for age on everyone, and its twin.

    Parameters
    ----------
    betas
        Samples by CpGs, unscaled. A gap is filled with its CpG's mean.
    samples
        ``age``, ``case`` and, if known, ``cohort`` and ``donor``, by sample ID. A sample whose
        status is missing is left out.
    alphas, l1_ratios
        scikit-learn's penalty and its mix. Every pair is fitted.
    seed
        Divides the donors into the groups of a jackknife, which gives the interval.
    """
    settings = list(product(_values("l1_ratios", l1_ratios, 1), _values("alphas", alphas)[::-1]))
    betas = checked_betas(betas)
    column_names("age", samples.columns)
    samples = with_status(aligned(samples, betas, "row in `samples`"))
    betas = betas.loc[samples.index].dropna(axis="columns", how="all").astype(float)
    samples = samples.assign(age=checked_ages(samples["age"], betas))
    if samples["case"].nunique() < 2:
        raise InputError("A twin needs both patients and controls, but there is one group.")
    values = betas.fillna(betas.mean()).to_numpy()
    shifts, weights, twins = _fit_twins(values, samples, settings)

    donors = linked_groups(samples.filter(["donor"])).to_numpy()
    part = deal(donors, samples["case"].to_numpy(), n_folds=N_JACKKNIFE_GROUPS, seed=seed)
    kept = _weight_kept(shifts, weights, twins)
    replicates = [
        _weight_kept(*_fit_twins(values[part != left_out], samples[part != left_out], settings))
        for left_out in np.unique(part)
    ]
    margin = _jackknife_margin(np.array(replicates))

    index = pd.MultiIndex.from_tuples(settings, names=["l1_ratio", "alpha"])
    ranks = pd.DataFrame(np.abs([shifts, *weights]).T).corr("spearman")
    summary = {
        "n_selected": (weights != 0).sum(axis=1),
        "rho": ranks.to_numpy()[0, 1:],
        "weight_kept": kept,
        "kept_low": kept - margin,
        "kept_high": kept + margin,
        "age_shift": weights @ shifts,
        "twin_age_shift": twins @ shifts,
    }
    by_cpg = index.repeat(len(shifts)).to_frame(index=False)
    by_cpg = by_cpg.assign(
        cpg=np.tile(betas.columns, len(settings)),
        shift=np.tile(shifts, len(settings)),
        weight=weights.ravel(),
        twin_weight=twins.ravel(),
    )
    return TwinNets(by_cpg, pd.DataFrame(summary, index).sort_index().reset_index())


def _values(name: str, given: Sequence[float], most: float = np.inf) -> list[float]:
    listed = np.array(given, dtype=object, ndmin=1).tolist()
    if not listed:
        raise InputError(f"{name} is empty. List at least one value.")
    for value in listed:
        check_number(f"Each of {name}", value, 1e-6, most)
    return sorted(set(listed))


def _fit_twins(
    values: np.ndarray, samples: pd.DataFrame, settings: list[tuple[float, float]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    age, case = samples["age"].to_numpy(dtype=float), samples["case"].to_numpy()
    shifts = np.nan_to_num(shift_values(values, age, case, cohort=samples.get("cohort")))
    unshifted = values - np.outer(case, shifts)
    return shifts, _fit_nets(values, age, settings), _fit_nets(unshifted, age, settings)


def _fit_nets(
    values: np.ndarray, age: np.ndarray, settings: list[tuple[float, float]]
) -> np.ndarray:
    """Return settings by CpGs. The fits share their cross-products, and each starts the next."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    x, y = np.asfortranarray(values - values.mean(axis=0)), age - age.mean()
    shared = {"precompute": np.ascontiguousarray(x.T @ x), "Xy": x.T @ y, "check_input": False}
    fits = [np.zeros(x.shape[1])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for l1_ratio, alpha in settings:
            start = fits[-1].copy()
            path = enet_path(x, y, l1_ratio=l1_ratio, alphas=[alpha], coef_init=start, **shared)
            fits.append(path[1][:, 0])
    return np.array(fits[1:])


def _weight_kept(shifts: np.ndarray, weights: np.ndarray, twins: np.ndarray) -> np.ndarray:
    top = np.abs(shifts) >= np.quantile(np.abs(shifts), 1 - TOP_SHARE)
    weights, twins = weights[:, top], twins[:, top]
    # A weight that the shift turns around is worse than lost, so it counts against the total.
    own = (weights * np.sign(np.where(twins == 0, weights, twins))).sum(axis=1)
    twin = np.abs(twins).sum(axis=1)
    return own / np.where(twin > 0, twin, np.nan)


def _jackknife_margin(replicates: np.ndarray) -> np.ndarray:
    n = len(replicates)
    return critical_value(n - 1) * np.sqrt((n - 1) * replicates.var(axis=0))
