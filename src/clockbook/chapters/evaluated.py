"""What the two held-out chapters share: settings, each panel's results, and their wording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from clockbook.arrays.cohort import Cohort
from clockbook.arrays.held_out import (
    Schedule,
    evaluate_panel,
    summary,
    transfer_panel,
)
from clockbook.arrays.methods import LABELS, NET_ON_MFSS, Rectification
from clockbook.arrays.recipes import (
    BASIC,
    IR_MFSS,
    N_CANDIDATES,
    RECTIFIED,
    SHIFT_RANKED,
    shift_method,
)
from clockbook.arrays.residuals import POOLED
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.trained import Candidates, NamedPanel, Patience
from clockbook.stats.adjustment import MIN_KNOWN, is_known
from clockbook.stats.cross_fit import Method
from clockbook.stats.held_out import N_FOLDS, N_REPEATS, N_SHUFFLES, SAME
from clockbook.stats.transfer import by_disease, disease_groups
from clockbook.study import Study


class HeldOutParameters(ChapterParameters):
    """The folds and shuffles, and the settings of the paper's models as in Chapter 7."""

    n_folds: Annotated[int, Field(ge=2, le=20)] = N_FOLDS
    n_repeats: Annotated[int, Field(ge=1, le=50)] = N_REPEATS
    n_shuffles: Annotated[int, Field(ge=0, le=10_000)] = N_SHUFFLES
    n_candidates: Candidates = N_CANDIDATES
    patience: Patience = RECTIFIED.patience
    pooled_patience: Patience = IR_MFSS.patience
    shifts: Literal["auto", "adjusted", "paper"] = "auto"

    def schedule(self, study: Study) -> Schedule:
        """Gather the settings of the evaluation."""
        return Schedule(self.n_folds, self.n_repeats, self.n_shuffles, study.seed)

    def rectification(self, panel: Cohort, study: Study) -> tuple[Rectification, dict[str, str]]:
        """Choose the paper's models for a panel, and label them. IR-mFSS needs two diseases."""
        recipes = [BASIC, *(replace(r, patience=self.patience) for r in (RECTIFIED, SHIFT_RANKED))]
        if panel.samples.query("shifts and case")["group"].nunique() > 1:
            recipes.append(replace(IR_MFSS, patience=self.pooled_patience))
        source = IR_MFSS.label if recipes[-1].name == IR_MFSS.name else "shift-ranked"
        labels = {recipe.name: recipe.label for recipe in recipes} | LABELS
        method = shift_method(study, self.shifts)
        return (
            Rectification(panel, tuple(recipes), method, self.n_candidates, nets=True),
            labels | {NET_ON_MFSS: f"Elastic net on {source} CpGs"},
        )


@dataclass(frozen=True)
class Design(NamedPanel):
    """Who was scored in one panel, and what is known about them.

    Attributes
    ----------
    n_teachers
        How many of the scored samples supply shifts.
    n_batches, n_mixed
        The batches, and those with both patients and controls; 0 when batch is not known.
    cells
        ``"sheet"``, ``"estimated"``, or empty when cell fractions are not known.
    others
        Which of sex and smoking are known.
    unbatched
        Cohorts that name no batch for most of their samples, and so count as one each.
    """

    cohorts: tuple[str, ...]
    diseases: tuple[str, ...]
    n_case: int
    n_control: int
    n_teachers: int
    n_batches: int
    n_mixed: int
    cells: str
    others: tuple[str, ...]
    unbatched: tuple[str, ...]

    @classmethod
    def of(cls, name: str, panel: Cohort) -> "Design":
        """Describe a panel whose cell fractions have been looked for."""
        people = panel.samples.query("shifts or test")
        case, kinds = people["case"], pd.Series(dtype=int)
        if is_known(people, "batch"):
            kinds = case.groupby([people["cohort"], people["batch"]], dropna=False).nunique()
        cells = "estimated" if people["cells_estimated"].any() else "sheet"
        named = people.get("batch", pd.Series(index=people.index)).notna()
        named = named.groupby(people["cohort"]).mean()
        return cls(
            name=name,
            cohorts=tuple(sorted(people["cohort"].unique())),
            diseases=tuple(sorted(people.loc[case, "group"].unique())),
            n_case=int(case.sum()),
            n_control=int((~case).sum()),
            n_teachers=int(people["shifts"].sum()),
            n_batches=len(kinds),
            n_mixed=int((kinds > 1).sum()),
            cells=cells if is_known(people, "cells") else "",
            others=tuple(name for name in ("sex", "smoking") if is_known(people, name)),
            unbatched=tuple(named.index[named < MIN_KNOWN]),
        )

    @property
    def cohort(self) -> str:
        """The cohort's name in the results; ``all`` when several are pooled."""
        return self.cohorts[0] if len(self.cohorts) == 1 else POOLED

    @property
    def is_confounded(self) -> bool:
        """Whether batch and group coincide."""
        return self.n_batches > 0 and self.n_mixed == 0

    @property
    def yardstick(self) -> str:
        """The step by which models are compared: within batch, where that can be estimated."""
        return "within_batch" if self.n_mixed else "age_adjusted"

    @property
    def has_test_only(self) -> bool:
        """Whether some scored samples never supply shifts, and so have no in-sample figure."""
        return self.n_teachers < self.n_case + self.n_control


@dataclass(frozen=True)
class Tested:
    """Some models, cross-fitted on one panel.

    Attributes
    ----------
    effects, control_mae, apart
        As in `evaluation.held_out.Evaluation`.
    transfer
        Effects by ``disease``, ``model``, ``step`` and ``training``: ``seen`` when other patients
        with that disease were trained on, else ``unseen``. Empty with a single disease.
    """

    design: Design
    schedule: Schedule
    labels: Mapping[str, str]
    effects: pd.DataFrame
    control_mae: pd.Series
    apart: tuple[str, ...]
    transfer: pd.DataFrame

    @classmethod
    def of(
        cls,
        design: Design,
        method: Method,
        panel: Cohort,
        schedule: Schedule,
        labels: Mapping[str, str],
    ) -> "Tested":
        """Run the evaluation, or recall it. Only the models in `labels` are kept in `transfer`."""
        found = evaluate_panel(method, panel, schedule)
        labels = {name: labels[name] for name in found.control_mae.index if name in labels}
        transfer = pd.DataFrame()
        if len(disease_groups(panel.samples)) > 1:
            seen = by_disease(panel.samples, [frame[list(labels)] for frame in found.residuals])
            taught = panel.samples.query("shifts and case")["group"]
            parts = {
                "seen": seen[seen.index.isin(taught, level="disease")],
                "unseen": transfer_panel(method, panel, schedule.n_folds, schedule.seed),
            }
            transfer = pd.concat(parts, names=["training"]).reset_index()
            transfer = transfer[transfer["model"].isin(list(labels))]
        return cls(
            design, schedule, labels, found.effects, found.control_mae, found.apart, transfer
        )

    def effect(self, model: str, step: str) -> pd.Series:
        """Give one model's row of `effects`; all NaN if the panel does not allow the step."""
        return self.effects.reindex([(model, step)]).iloc[0]

    @property
    def ladder(self) -> pd.DataFrame:
        """The `effects`, without a step that only repeats the next."""
        return self.effects if self.design.has_test_only else self.effects.drop(SAME, level="step")

    @property
    def table(self) -> pd.DataFrame:
        """One row per model, as in ``held_out.csv``."""
        table = summary(self.effects, self.control_mae).loc[list(self.labels)].reset_index()
        table.insert(1, "cohort", self.design.cohort)
        return table.assign(
            label=list(self.labels.values()),
            panel=self.design.name,
            n_control=self.design.n_control,
            n_case=self.design.n_case,
            n_repeats=self.schedule.n_repeats,
            n_shuffles=self.schedule.n_shuffles,
        )

    @property
    def transfer_table(self) -> pd.DataFrame:
        """One row per model, disease and step, with the seen and unseen effects side by side."""
        keys, rows = ["model", "disease", "step"], self.transfer
        seen, unseen = (
            rows[rows["training"] == side].set_index(keys).filter(regex="^d").add_prefix(f"{side}_")
            for side in ("seen", "unseen")
        )
        order = pd.MultiIndex.from_frame(rows[keys].drop_duplicates())
        table = pd.concat([seen, unseen], axis="columns").reindex(order).loc[list(self.labels)]
        table = table.reset_index()
        return table.assign(label=table["model"].map(self.labels), panel=self.design.name)


def held_out_table(panels: Sequence[Tested]) -> pd.DataFrame:
    """Stack the panels' tables. A cohort that two of them share is told apart by the panel."""
    table = pd.concat([panel.table for panel in panels], ignore_index=True)
    shared = table.groupby("cohort")["panel"].transform("nunique") > 1
    return table.assign(
        cohort=table["cohort"].mask(shared, table["cohort"] + ", " + table["panel"])
    )
