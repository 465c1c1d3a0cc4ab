"""Simulate methylation arrays from blood, with planted effects of age, cells, batch and disease."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clockbook.clocks.published import PUBLISHED, published_clock
from clockbook.clocks.references import cell_reference, dunedinpace_background
from clockbook.io.matrix.blood import blood_medians

MIDDLE_AGE = 50.0
N_AGE_CPGS = 800
N_DISEASE_CPGS = 1000
N_BATCH_PATTERNS = 4
ARRAYS_PER_SLIDE = 12
# Mean fractions in adult blood, in the order of the cell reference's columns.
CELLS = {"gran": 0.58, "nk": 0.05, "b": 0.05, "cd4t": 0.16, "cd8t": 0.08, "mono": 0.08}


@dataclass(frozen=True)
class Disease:
    """How patients differ from controls.

    Attributes
    ----------
    direct
        Size of the shift at the disease CpGs, which all diseases share.
    granulocytes
        Factor by which patients' granulocytes outgrow their other cells.
    """

    name: str
    direct: float = 0.0
    granulocytes: float = 1.0


@dataclass(frozen=True)
class Methylome:
    """The planted truth, by CpG.

    Attributes
    ----------
    cpgs
        ``mean`` at age 50, ``slope`` per year, ``noise`` at 50, its ``noise_growth`` per year,
        the ``disease`` shift, and whether the CpG is ``on_panel``, the smaller set that leaves out
        probes needed only to normalise DunedinPACE.
    cells
        CpGs by cell types: the change of beta per unit of each fraction.
    batches
        CpGs by patterns of technical variation.
    """

    cpgs: pd.DataFrame
    cells: np.ndarray
    batches: np.ndarray


def simulate_methylome(rng: np.random.Generator) -> Methylome:
    """Draw how each CpG behaves, such that the published clocks tell age from the result."""
    medians, background = blood_medians(), dunedinpace_background()
    reference = cell_reference("450k")
    in_clocks = pd.Index(sorted({c for name in PUBLISHED for c in published_clock(name).cpgs}))
    ageing = medians[medians.between(0.25, 0.75)].sample(N_AGE_CPGS, random_state=rng).index
    panel = in_clocks.union(ageing).union(reference.index)
    index = panel.union(background.index)

    mean = background.reindex(index).fillna(medians).fillna(0.5).clip(0.04, 0.96)
    mean[reference.index] = reference @ np.array(list(CELLS.values()))
    room = 4 * mean * (1 - mean)  # Betas near 0 or 1 vary less.
    trend = np.select([index.isin(ageing), index.isin(in_clocks)], [9e-4, 3e-4], 1e-4)
    slope = room * trend * rng.standard_t(5, len(index)).clip(-5, 5)
    slope[reference.index] = 0
    mean, slope = _calibrate(mean, slope, room)

    disease = pd.Series(0.0, index)
    shifted = rng.choice(ageing.union(in_clocks), N_DISEASE_CPGS, replace=False)
    disease[shifted] = room[shifted] * rng.normal(0, 0.008, len(shifted))

    cells = room.to_numpy()[:, None] * rng.normal(0, 0.05, (len(index), len(CELLS)))
    cells[index.get_indexer(reference.index)] = reference
    cpgs = pd.DataFrame(
        {
            "mean": mean,
            "slope": slope,
            "noise": room * rng.uniform(0.02, 0.045, len(index)),
            "noise_growth": rng.exponential(0.004, len(index)).clip(max=0.02),
            "disease": disease,
            "on_panel": index.isin(panel),
        }
    )
    batches = room.to_numpy()[:, None] * rng.normal(0, 0.005, (len(index), N_BATCH_PATTERNS))
    return Methylome(cpgs, cells, batches)


def _calibrate(mean: pd.Series, slope: pd.Series, room: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Nudge means and slopes by the least that makes every age clock right on average."""
    clocks = [published_clock(name) for name in PUBLISHED]
    clocks = [c for c in clocks if c.unit == "years" and c.normalisation == "none"]
    weights = np.array([clock.weights.reindex(mean.index, fill_value=0) for clock in clocks])
    # Above age 20, Horvath's transform is 21 x + 20.
    gain, offset = np.array([(21, 20) if c.transform == "horvath" else (1, 0) for c in clocks]).T
    at_middle_age = (MIDDLE_AGE - offset) / gain - [clock.intercept for clock in clocks]
    directions = weights * room.to_numpy() ** 2

    def nudged(values: pd.Series, target: np.ndarray) -> pd.Series:
        gap = target - weights @ values.to_numpy()
        return values + np.linalg.solve(weights @ directions.T, gap) @ directions

    return nudged(mean, at_middle_age), nudged(slope, 1 / gain)


def simulate_people(
    cohort: str, n: int, *, disease: Disease | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw a sample sheet. Half are patients, spread unevenly over slides as in real studies."""
    slide = np.arange(n) // ARRAYS_PER_SLIDE
    case = (rng.random(n) < rng.beta(4, 4, slide.max() + 1)[slide]) & (disease is not None)
    age = (18 + 72 * rng.beta(2, 2.3, n)).round(1)
    cells = rng.gamma(45 * np.array(list(CELLS.values())), size=(n, len(CELLS)))
    cells[:, 0] *= np.exp(0.003 * (age - MIDDLE_AGE))
    cells[case, 0] *= disease.granulocytes if disease else 1
    cells /= cells.sum(axis=1, keepdims=True)
    sheet = pd.DataFrame(
        {
            "age": age,
            "group": np.where(case, disease.name if disease else "", "control"),
            "cohort": cohort,
            "sex": rng.choice(["female", "male"], n),
            "batch": [f"{cohort}-slide{number + 1:02}" for number in slide],
        },
        index=[f"{cohort}-{number + 1:03}" for number in range(n)],
    )
    sheet[[f"cell_{name}" for name in CELLS]] = cells.round(4)
    return sheet


def simulate_betas(
    methylome: Methylome, people: pd.DataFrame, *, direct: pd.Series, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw samples by CpGs. ``direct`` is the size of each person's disease shift."""
    cpgs, years = methylome.cpgs, people["age"].to_numpy() - MIDDLE_AGE
    technical = sum(
        size * rng.normal(size=(codes.max() + 1, N_BATCH_PATTERNS))[codes]
        for column, size in (("batch", 1.0), ("cohort", 0.7))
        for codes in [pd.factorize(people[column])[0]]
    )
    own_pace = rng.normal(0, 2.5, len(people))  # Some people's methylomes run ahead, in years.
    cell_mix = people.filter(like="cell_").to_numpy() - list(CELLS.values())
    causes = np.column_stack([np.ones(len(people)), years + own_pace, direct, cell_mix, technical])
    effects = np.column_stack(
        [cpgs[["mean", "slope", "disease"]], methylome.cells, methylome.batches]
    )

    betas = rng.standard_normal((len(people), len(cpgs)))
    betas *= cpgs["noise"].to_numpy() * (1 + np.outer(years, cpgs["noise_growth"]))
    betas += causes @ effects.T
    return pd.DataFrame(betas.clip(0.001, 0.999).round(3), index=people.index, columns=cpgs.index)
