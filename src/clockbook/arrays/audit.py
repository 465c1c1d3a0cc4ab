"""Score the audited samples, and account for the clocks that cannot be scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.cohort_scores import score_cohort
from clockbook.arrays.published import published_clock
from clockbook.arrays.scoring import Score
from clockbook.errors import Unsupported

PACE, PACE_RAW_SUM = "dunedinpace", "pace_raw_sum"


def audited(cohort: Cohort) -> Cohort:
    """Keep the samples on which published clocks are audited."""
    if not cohort.samples["audit"].any():
        raise Unsupported("It needs array samples with the role 'audit'; the study has none.")
    return cohort.with_role("audit")


def pace_raw_sum() -> LinearClock:
    """Return DunedinPACE's weights on raw betas, as Skinner et al. used them.

    Without the normalisation this is not DunedinPACE, and it is not on that scale.
    """
    return replace(
        published_clock(PACE),
        name=PACE_RAW_SUM,
        label="PACE raw sum",
        unit="arbitrary units",
        normalisation="none",
    )


def audit_scores(cohort: Cohort, clocks: Sequence[LinearClock]) -> dict[str, Score]:
    """Score a cohort, adding `pace_raw_sum` where it reaches samples that DunedinPACE cannot."""
    scores = score_cohort(cohort, [*clocks, pace_raw_sum()])
    if PACE not in scores or scores[PACE_RAW_SUM].values.count() <= scores[PACE].values.count():
        del scores[PACE_RAW_SUM]
    return scores


def coverage(scores: dict[str, Score], case: pd.Series) -> pd.DataFrame:
    """Tabulate, by clock, who has a score, how much was filled in, and why the rest have none."""
    rows = []
    for name, score in scores.items():
        scored = score.values.notna()
        reasons = score.refusals.mode()
        rows.append(
            {
                "clock": name,
                "label": score.clock.label,
                "n_cpgs": len(score.clock.cpgs),
                "n_absent": int(score.missing.all().sum()),
                "n_control": int((scored & ~case).sum()),
                "n_case": int((scored & case).sum()),
                "n_unscored": int((~scored).sum()),
                "most_filled_percent": 100 * score.missing_weight[scored].max(),
                "reason": reasons.iloc[0] if len(reasons) else "",
                "citation": score.clock.provenance.get("citation", ""),
                "terms": score.clock.provenance.get("terms", ""),
            }
        )
    return pd.DataFrame(rows)


def filling_error(
    clock: LinearClock, betas: pd.DataFrame, shares: Sequence[float], *, n_draws: int, seed: int
) -> pd.DataFrame:
    """Measure what missing probes cost, by dropping random ones from samples that have them.

    Parameters
    ----------
    clock
        A clock without normalisation.
    betas
        Samples by CpGs. Betas that are missing already are filled before any is dropped.
    shares
        Each draw drops the probes whose share of absolute weight comes nearest to one of these.

    Returns
    -------
    By share, the mean absolute change in score: its ``median`` and 95th percentile (``high``)
    over draws when the clock's means stand in, and its median when zeros do (``zero``).
    """
    rng = np.random.default_rng(seed)
    values = betas.reindex(columns=clock.cpgs).fillna(clock.means).to_numpy(dtype=float)
    size = clock.weights.abs().to_numpy() / clock.weights.abs().sum()
    orders = [rng.permutation(len(size)) for _ in range(n_draws)]
    rows = {}
    for share in shares:
        dropped = np.zeros((len(size), n_draws), dtype=bool)
        for draw, order in enumerate(orders):
            dropped[order[: np.abs(size[order].cumsum() - share).argmin() + 1], draw] = True
        filled, zeroed = (
            _mean_change(clock, values, fill, dropped) for fill in (clock.means.to_numpy(), 0.0)
        )
        rows[share] = (np.median(filled), np.percentile(filled, 95), np.median(zeroed))
    return pd.DataFrame(rows, index=["median", "high", "zero"]).T.rename_axis("share")


def _mean_change(
    clock: LinearClock, values: np.ndarray, fill: np.ndarray | float, dropped: np.ndarray
) -> np.ndarray:
    weights = clock.weights.to_numpy()
    total = (values @ weights + clock.intercept)[:, None]
    change = (fill - values) @ (weights[:, None] * dropped)
    return np.abs(clock.to_unit(total + change) - clock.to_unit(total)).mean(axis=0)
