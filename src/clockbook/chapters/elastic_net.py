"""Chapter 3: whether the elastic net selects against disease CpGs."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from clockbook.arrays.audit import audited
from clockbook.arrays.cohort import Cohort, load_cohort
from clockbook.arrays.cpg_statistics import age_trends
from clockbook.arrays.elastic_net import TwinNets, plant_shifts, twin_nets
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, number, percent
from clockbook.chapters.ranges import span
from clockbook.errors import Unsupported
from clockbook.study import Study

ALPHAS = (0.01, 0.05, 0.1)
MIN_GROUP = 20
MIN_CPGS = 20
MOST_SCREENED = 20_000
MIN_OBSERVED = 0.9
PLANTED = {"Shifts mimic ageing": True, "Shifts point both ways": False}

Share = Annotated[float, Field(gt=0, le=1)]


class Parameters(ChapterParameters):
    """The nets' settings, the band of age correlations, and the most CpGs drawn from it."""

    alphas: Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=6)] = ALPHAS
    l1_ratios: Annotated[tuple[Share, ...], Field(min_length=1, max_length=4)] = (0.5, 0.9)
    min_r: Annotated[float, Field(ge=0, lt=1)] = 0.05
    max_r: Share = 0.2
    max_cpgs: Annotated[int, Field(ge=MIN_CPGS, le=5000)] = 500

    @model_validator(mode="after")
    def _band_is_open(self) -> Self:
        if self.min_r >= self.max_r:
            raise ValueError("min_r must be below max_r.")
        return self


@dataclass(frozen=True)
class Nets:
    """Twin nets on the audited samples, and on each kind of planted shift."""

    cohort: TwinNets
    planted: dict[str, TwinNets]
    n_control: int
    n_case: int
    n_cpgs: int
    n_screened: int
    n_eligible: int


@cached
def analyse(study: Study, parameters: Parameters) -> Nets:
    """Train the nets on weakly age-related CpGs of the audited samples, and on planted truth."""
    cohort = audited(load_cohort(study))
    case = cohort.samples["case"]
    n_case, n_control = int(case.sum()), int((~case).sum())
    if min(n_case, n_control) < MIN_GROUP:
        raise Unsupported(
            f"It needs at least {MIN_GROUP} patients and {MIN_GROUP} controls; the study has "
            f"{count(n_case, 'patient')} and {count(n_control, 'control')}."
        )
    if case.groupby(cohort.samples["cohort"]).nunique().max() < 2:
        raise Unsupported("It needs a cohort that holds both patients and controls.")

    rng = np.random.default_rng(study.seed)
    screened = _draw(cohort.cpgs, MOST_SCREENED, rng)
    eligible = _weakly_age_related(cohort, screened, parameters)
    betas = cohort.betas(_draw(eligible, parameters.max_cpgs, rng)).astype(float)
    nets = twin_nets(
        betas.fillna(betas.mean()),
        cohort.samples,
        alphas=parameters.alphas,
        l1_ratios=parameters.l1_ratios,
        seed=study.seed,
    )
    if nets.summary["weight_kept"].isna().all():
        raise Unsupported(
            "It needs a net that gives weight to the most shifted CpGs, and none does. "
            "Try smaller values of the parameter 'alphas'."
        )
    planted = {
        name: twin_nets(
            *plant_shifts(like_ageing=like_ageing, seed=study.seed), alphas=[0.01], l1_ratios=[0.5]
        )
        for name, like_ageing in PLANTED.items()
    }
    return Nets(nets, planted, n_control, n_case, betas.shape[1], len(screened), len(eligible))


def _draw(cpgs: pd.Index, most: int, rng: np.random.Generator) -> pd.Index:
    """Draw by name, so that the order of a file's rows does not matter."""
    return cpgs.sort_values()[np.sort(rng.permutation(len(cpgs))[:most])]


def _weakly_age_related(cohort: Cohort, cpgs: pd.Index, parameters: Parameters) -> pd.Index:
    betas, case = cohort.betas(cpgs), cohort.samples["case"]
    r = age_trends(betas, cohort.samples["age"].mask(case))["r"].abs()
    known = ~np.isnan(betas.to_numpy())
    observed = np.minimum(known[case].mean(axis=0), known[~case].mean(axis=0)) >= MIN_OBSERVED
    eligible = cpgs[r.between(parameters.min_r, parameters.max_r).to_numpy() & observed]
    if len(eligible) < MIN_CPGS:
        raise Unsupported(
            f"It needs {MIN_CPGS} CpGs, measured in both groups, whose age correlation in controls "
            f"is {parameters.min_r:g} to {parameters.max_r:g} in size; the study has "
            f"{len(eligible)}."
        )
    return eligible


def answer(found: Nets) -> list[str]:
    """Say whether the shift costs its CpGs weight, and how much of it reaches the prediction."""
    table = found.cohort.summary.dropna(subset="weight_kept")
    n_less, n_more = (table["kept_high"] < 1).sum(), (table["kept_low"] > 1).sum()
    settings = count(len(table), "setting")
    if n_less and not n_more:
        verdict = f"An elastic net gives disease CpGs less weight, at {n_less} of {settings} tried"
    elif n_more and not n_less:
        verdict = f"An elastic net gives disease CpGs more weight, at {n_more} of {settings} tried"
    elif n_less:
        verdict = "Whether the elastic net selects against disease CpGs depends on its setting"
    else:
        verdict = "There is no clear sign in these samples that an elastic net avoids disease CpGs"
    return [
        f"{verdict}.",
        "The tenth of CpGs that differ most in patients get "
        f"{span(100 * table['weight_kept'], 0)}% of the weight that they would get without that "
        "difference.",
        f"Under these nets the disease moves a patient's predicted age by "
        f"{span(table['age_shift'], signed=True)} years, against "
        f"{span(table['twin_age_shift'], signed=True)} under nets that never saw it.",
    ]


def describe_planted(found: Nets) -> list[str]:
    """Report what the net did with each kind of planted shift."""
    return [
        f"When {name.lower()}, the most shifted tenth {_fate(row.weight_kept)}, and the disease "
        f"moves predicted age by {number(row.age_shift, 1, signed=True)} years, against "
        f"{number(row.twin_age_shift, 1, signed=True)} under the twin."
        for name, nets in found.planted.items()
        for row in nets.summary.itertuples()
    ]


def _fate(weight_kept: float) -> str:
    if weight_kept < 0:
        return "have their weights turned around"
    return f"keep {percent(weight_kept)} of their weight"


def describe_cpgs(found: Nets, parameters: Parameters) -> list[str]:
    """Say which CpGs the nets were offered, and how weight goes with shift among them."""
    drawn = (
        f", and the nets use a random {found.n_cpgs:,}" if found.n_cpgs < found.n_eligible else ""
    )
    rho = found.cohort.summary["rho"].dropna()
    return [
        f"Of {count(found.n_screened, 'CpG')} screened, {found.n_eligible:,} are measured in both "
        f"groups and have an age correlation of {parameters.min_r:g} to {parameters.max_r:g} in "
        f"size among the controls{drawn}.",
        f"The rank correlation of |weight| with |shift| is {span(rho)}." if len(rho) else "",
    ]
