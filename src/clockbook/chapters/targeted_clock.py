"""Chapter 9: how much disease signal a clock can carry at a given age error."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import pandas as pd
from pydantic import Field

from clockbook.arrays.audit import audit_scores
from clockbook.arrays.cells import with_cell_fractions
from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort, load_cohort
from clockbook.arrays.frontier import published_rows, targeted_rows
from clockbook.arrays.held_out import evaluate_panel, summary
from clockbook.arrays.methods import ALLOWANCES, CELL_FREE, LABELS, TARGETED, Targeted
from clockbook.arrays.targeting import Blend
from clockbook.cache import cached
from clockbook.chapters import evaluated_text as text
from clockbook.chapters.evaluated import Design, HeldOutParameters, Tested, held_out_table
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.trained import each_panel
from clockbook.datasets.clocks import study_clocks
from clockbook.errors import Unsupported
from clockbook.study import Study


class Parameters(HeldOutParameters):
    """`budget`: the mean absolute error allowed in controls, in years. The rest is Chapter 8's.

    Without a budget it is 4 years, or a quarter more than an age-only clock needs if that is more.
    """

    budget: Annotated[float, Field(gt=0, le=100)] | None = None


@dataclass(frozen=True)
class PanelClocks:
    """The targeted clocks of one panel.

    Attributes
    ----------
    frontier
        `arrays.held_out.summary` of every model, with its ``label`` and ``kind``: targeted,
        frontier (a targeted clock at another ``allowance``), rival or published.
    clocks, budget
        The clocks trained with nobody held out, and the error that they were allowed.
    is_affordable
        Whether that budget left anything to spend on disease.
    borrowed
        Whether published clocks were scored on another panel's betas of the same people.
    """

    tested: Tested
    frontier: pd.DataFrame
    clocks: list[LinearClock]
    budget: float
    is_affordable: bool
    borrowed: bool


@dataclass(frozen=True)
class TargetedClocks:
    """The targeted clocks of each panel that allows them, and why the others do not."""

    panels: list[PanelClocks]
    left_out: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """One row per form of the clock and panel."""
        return held_out_table([panel.tested for panel in self.panels])

    @property
    def transfers(self) -> list[Tested]:
        """The panels with several diseases."""
        return [panel.tested for panel in self.panels if len(panel.tested.transfer)]

    @property
    def clocks(self) -> list[LinearClock]:
        """Every clock to save."""
        return [clock for panel in self.panels for clock in panel.clocks]


@cached
def analyse(study: Study, parameters: Parameters) -> TargetedClocks:
    """Cross-fit the targeted clock along its frontier, and every rival on the same folds."""
    cohort = load_cohort(study)
    scored = cohort.subset(cohort.samples.eval("shifts or test"))
    published = audit_scores(scored, study_clocks(study)) if len(scored) else {}

    def train(name: str, people: Cohort) -> PanelClocks:
        panel = with_cell_fractions(people)
        design, schedule = Design.of(name, panel), parameters.schedule(study)
        if design.is_confounded and design.n_case and design.n_control:
            raise Unsupported(
                "It needs a batch with both patients and controls. Here batch and group coincide, "
                "so the effect of disease cannot be estimated."
            )
        rivals, labels = parameters.rectification(panel, study)
        method = Targeted(panel, parameters.budget, parameters.n_candidates, ALLOWANCES)
        tested = Tested.of(design, method, panel, schedule, LABELS)
        found = evaluate_panel(rivals, panel, replace(schedule, n_shuffles=0))
        others = summary(found.effects, found.control_mae)
        references, borrowed = published_rows(
            published, scored.samples, panel.samples.query("shifts or test")
        )
        frontier = pd.concat(
            [
                targeted_rows(tested.effects, tested.control_mae),
                others.assign(kind="rival", label=pd.Series(labels)),
                references,
            ]
        )
        trained = method.clocks()
        clocks = [_described(clock, blend, tested, panel) for clock, blend in trained.values()]
        blend = trained[TARGETED][1]
        frontier = frontier.rename_axis("model").reset_index()
        return PanelClocks(tested, frontier, clocks, blend.budget, blend.is_affordable, borrowed)

    return TargetedClocks(*each_panel(study, train))


def _described(clock: LinearClock, blend: Blend, tested: Tested, panel: Cohort) -> LinearClock:
    design, used = tested.design, panel.samples.query("train or validation or shifts")
    provenance = {
        "method": f"{clock.label} clock, with a budget of {blend.budget:.2f} years",
        "training": f"{len(used)} samples from {listing(sorted(used['cohort'].unique()))}",
        "trained to detect": listing(sorted(used.loc[used["case"], "group"].unique())),
        "held out": f"control MAE {tested.control_mae[clock.name]:.2f} years; d is "
        + text.descent(tested, clock.name, start="plain"),
        **({"data": "simulated"} if panel.simulated else {}),
    }
    return replace(clock, name=design.file(clock.name), provenance=provenance)


def answer(found: TargetedClocks) -> list[str]:
    """Give the first panel's targeted clock, its best rival, and what cell mix leaves of it."""
    first = found.panels[0]
    tested, step = first.tested, first.tested.design.yardstick
    return [
        f"For {text.subject(tested.design)}, a clock trained for the purpose reaches a held-out d "
        f"of {text.with_interval(tested.effect(TARGETED, step))} {text.STEP_WORDS[step]}, at an "
        f"error of {number(tested.control_mae[TARGETED], 1)} years in controls"
        + _after_cells(tested),
        _best_rival(first),
        _published_beyond_cells(first),
        _unaffordable(first),
        text.caveat(tested.design),
    ]


def _after_cells(tested: Tested) -> str:
    effect = tested.effect(TARGETED, "cell_adjusted")
    if math.isnan(effect["d"]):
        return "."
    return f"; at equal cell mix, d is {text.with_interval(effect)}."


def _best_rival(panel: PanelClocks) -> str:
    """Name the best other model that is about as accurate, or else the most accurate one."""
    step, others = (
        panel.tested.design.yardstick,
        panel.frontier.query("kind in ['rival', 'published']"),
    )
    limit = max(panel.budget, panel.tested.control_mae[TARGETED])
    others = others.dropna(subset=["control_mae", f"{step}_d"])
    if (within := others[others["control_mae"] <= limit]).empty:
        return f"No other model stays within {number(limit, 1)} years."
    best = within.loc[within[f"{step}_d"].idxmax()]
    return (
        f"Of the other models that stay within {number(limit, 1)} years, the best "
        f"{text.STEP_WORDS[step]} is {best['label']}, with {number(best[f'{step}_d'])} at "
        f"{number(best['control_mae'], 1)} years."
    )


def _published_beyond_cells(panel: PanelClocks) -> str:
    """Give credit to a published clock that keeps more than ours at equal cell mix."""
    table = panel.frontier.dropna(subset="cell_adjusted_d").sort_values("cell_adjusted_d")
    ours = table.loc[table["kind"] == "targeted", "cell_adjusted_d"].max()
    better = table[
        (table["kind"] == "published")
        & (table["cell_adjusted_d_low"] > 0)
        & (table["cell_adjusted_d"] > ours)
    ]
    if better.empty:
        return ""
    best = better.iloc[-1].rename(lambda name: name.removeprefix("cell_adjusted_"))
    return (
        f"At equal cell mix, {best['label']} does better than "
        f"either form of the targeted clock, with {text.with_interval(best)}."
    )


def _unaffordable(panel: PanelClocks) -> str:
    return text.when(
        not panel.is_affordable,
        f"Even a clock for age alone may miss the budget of {number(panel.budget, 1)} "
        "years, so there was nothing to spend on disease; raise the budget.",
    )


def describe_frontier(panel: PanelClocks) -> list[str]:
    """Say what the budget buys, where the frontier ends, and what stands above it."""
    design, table = panel.tested.design, panel.frontier
    column, words = f"{design.yardstick}_d", text.STEP_WORDS[design.yardstick]
    curve = table[(table["kind"] == "frontier") & (table["label"] == LABELS[TARGETED])]
    (_, start), (_, end) = curve.iloc[[0, -1]].iterrows()
    own = table[table["kind"] == "targeted"].iloc[0]
    no_age = table[table["control_mae"].isna() & table[column].notna()]
    return [
        f"With nothing spent on disease{design.where}, the error is "
        f"{number(start['control_mae'], 1)} years and d {words} is {number(start[column])}.",
        f"A budget of {number(panel.budget, 1)} years gives {number(own[column])} at "
        f"{number(own['control_mae'], 1)} years, and the far end of the frontier "
        f"{number(end[column])} at {number(end['control_mae'], 1)} years.",
        _unaffordable(panel),
        text.when(
            panel.is_affordable and round(own["control_mae"], 1) > round(panel.budget, 1),
            "The budget was met in the inner folds, but not in the people held out.",
        ),
        _best_rival(panel),
        *(
            f"{row['label']} predicts no age, so it has no error to pay; its d {words} is "
            f"{number(row[column])}"
            + text.when(
                bool(design.cells), f", and {number(row['cell_adjusted_d'])} at equal cell mix"
            )
            + "."
            for _, row in no_age.iterrows()
        ),
        text.when(
            panel.borrowed,
            "Published clocks were scored on another panel's betas of the same people, as this "
            "one lacks their CpGs.",
        ),
    ]


def frontier_caption(panel: PanelClocks) -> str:
    """Caption the figure of disease signal against age error."""
    design = panel.tested.design
    return (
        f"Disease signal against age error{design.where}, in {count(design.n_case, 'patient')} and "
        f"{count(design.n_control, 'control')}, held out from training. Curves follow the "
        "targeted clock as its budget grows, with a 95% band; the large point is the chosen "
        "budget, which the dotted line marks. Every clock's offset is set on controls of the same "
        "cohort."
    )


def describe_cells(tested: Tested) -> list[str]:
    """Say whether any signal lies beyond cell mix."""
    if CELL_FREE not in tested.labels:
        return [
            f"The cell-free form needs cell fractions, so it was not trained{tested.design.where}."
        ]
    effect = tested.effect(CELL_FREE, "cell_adjusted")
    furthest = tested.effect(f"{CELL_FREE}@{ALLOWANCES[-1]:g}", "cell_adjusted")
    verdict = (
        "So at this error it shows no signal beyond cell mix. At the far end of its frontier, d at "
        f"equal cell mix is {text.with_interval(furthest)}."
    )
    if effect["d_low"] > 0:
        verdict = "So these CpGs carry disease signal that the known cell fractions do not explain."
    return [
        f"The cell-free form has a d of {text.descent(tested, CELL_FREE, start='plain')}, at an "
        f"error of {number(tested.control_mae[CELL_FREE], 1)} years.",
        text.when(math.isfinite(effect["d_low"]), verdict),
    ]


def describe_limits(study: Study) -> list[str]:
    """Own up, in the papers' studies, to what the design owes to the arthritis cohort."""
    if not study.is_about_papers:
        return []
    return [
        "The form of this clock was chosen among fourteen designs tried on GSE42861, so its "
        "figure there is a little optimistic even though every setting is tuned inside the folds.",
        text.when(
            study.builtin == "papers",
            "The paper's models had the whole array to choose from, and may do better than on "
            "these panels.",
        ),
    ]
