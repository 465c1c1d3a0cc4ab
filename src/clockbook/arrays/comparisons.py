"""Which patients are set against which controls."""

from dataclasses import dataclass

import pandas as pd

from clockbook.errors import Unsupported


@dataclass(frozen=True, eq=False)
class Comparison:
    """The patients with one disease and the controls of their cohort, as rows of a sample sheet."""

    cohort: str
    disease: str
    samples: pd.DataFrame

    @property
    def label(self) -> str:
        """The disease and the cohort, for titles and sentences."""
        return f"{self.disease} ({self.cohort})"

    @property
    def n_case(self) -> int:
        """The number of patients."""
        return int(self.samples["case"].sum())

    @property
    def n_control(self) -> int:
        """The number of controls."""
        return len(self.samples) - self.n_case


def comparisons(samples: pd.DataFrame, *, min_group: int) -> list[Comparison]:
    """List each disease of each cohort with `min_group` patients and controls, largest first."""
    found = []
    for cohort, members in samples.groupby("cohort"):
        for disease in sorted(members["group"][members["case"]].unique()):
            own = members[~members["case"] | (members["group"] == disease)]
            found.append(Comparison(str(cohort), disease, own))
    enough = [each for each in found if min(each.n_case, each.n_control) >= min_group]
    return sorted(enough, key=lambda each: -each.n_case)


def too_few(samples: pd.DataFrame, min_group: int, who: str = "the study has") -> Unsupported:
    """Explain why `comparisons` found nothing."""
    n_case, n_cohorts = samples["case"].sum(), samples["cohort"].nunique()
    n_groups = samples["group"][samples["case"]].nunique()
    return Unsupported(
        f"It needs a cohort with at least {min_group} controls and {min_group} patients with one "
        f"disease; {who} {len(samples) - n_case:,} controls and {n_case:,} patients"
        + (f" with {n_groups} diseases" if n_groups > 1 else "")
        + (f", spread over {n_cohorts} cohorts." if n_cohorts > 1 else ".")
    )
