"""Sentences and captions about models that have been cross-fitted."""

import math
from collections.abc import Sequence

import pandas as pd

from clockbook.chapters.evaluated import Design, Tested
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.ranges import span
from clockbook.stats.held_out import MIN_SHUFFLES, SAME

STEP_WORDS = {
    "in_sample": "in the people it was trained on",
    "plain": "in held-out people",
    "age_adjusted": "at equal age",
    "within_batch": "within batches",
    "cell_adjusted": "at equal cell mix",
}
HEADINGS = {
    "label": "Model",
    "cohort": "Cohort",
    "control_mae": "Control MAE (years)",
    "in_sample_d": "In-sample d",
    "shifts_held_out_d": "Same people, held out",
    "cohens_d": "Held-out d",
    "age_adjusted_d": "+ age, cohort",
    "within_batch_d": "+ batch",
    "cell_adjusted_d": "+ cell mix",
    "fully_adjusted_d": "+ sex or smoking",
}
CONFOUNDED = (
    "No batch holds both patients and controls. Batch and group coincide, so the effect of disease "
    "cannot be estimated: any gap shown here may be technical."
)


def when(condition: object, words: str) -> str:
    """Keep words only if a condition holds."""
    return words if condition else ""


def headings(table: pd.DataFrame) -> dict[str, str]:
    """Choose the columns of ``held_out.csv`` to show: those that add something."""
    shown = {name: heading for name, heading in HEADINGS.items() if table[name].notna().any()}
    if table["shifts_held_out_d"].equals(table["cohens_d"]):
        return {name: heading for name, heading in shown.items() if name != "shifts_held_out_d"}
    return shown | {"cohens_d": "Everyone, held out"}


def with_interval(effect: pd.Series) -> str:
    """Write "0.26 (95% interval 0.04 to 0.48)", or the estimate alone if it has no interval."""
    if math.isnan(effect["d_low"]):
        return number(effect["d"])
    low, high = number(effect["d_low"]), number(effect["d_high"])
    return f"{number(effect['d'])} (95% interval {low} to {high})"


def subject(design: Design) -> str:
    """Name the comparison: "rheumatoid arthritis in GSE42861"."""
    if len(design.diseases) > 1:
        return f"the {len(design.diseases)} groups of patients together"
    return design.diseases[0] + (f" in {design.cohorts[0]}" if design.name else "")


def descent(tested: Tested, model: str, *, start: str = "in_sample") -> str:
    """Follow one model's d from a step to the last that can be estimated, with its interval."""
    steps, where = ["in_sample", "plain", tested.design.yardstick, "cell_adjusted"], STEP_WORDS
    if tested.design.has_test_only:
        steps.insert(1, SAME)
        where = where | {SAME: "when they are held out", "plain": "in everyone held out"}
    steps = [s for s in steps[steps.index(start) :] if math.isfinite(tested.effect(model, s)["d"])]
    words = [f"{number(tested.effect(model, step)['d'])} {where[step]}" for step in steps[:-1]]
    last = [f"{with_interval(tested.effect(model, s))} {where[s]}" for s in steps[-1:]]
    return listing([*words, *last]) if steps else "not estimable"


def survivors(tested: Tested, models: Sequence[str]) -> list[str]:
    """Say which models keep an interval above zero, at each adjustment that matters."""
    sentences = []
    for step in (tested.design.yardstick, "cell_adjusted"):
        effects = pd.DataFrame({model: tested.effect(model, step) for model in models}).T
        if effects["d_low"].isna().all():
            continue
        kept = [tested.labels[model] for model in effects.index[effects["d_low"] > 0]]
        which = f"for {len(kept)} of them ({listing(kept)})" if kept else "for none"
        sentences.append(
            f"{STEP_WORDS[step].capitalize()}, the {count(len(models), 'model')} trained on the "
            f"patients reach d = {span(effects['d'])}, and the interval lies above zero "
            f"{'for all' if len(kept) == len(models) else which}."
        )
    return sentences


def caveat(design: Design) -> str:
    """Say what the panel cannot rule out; nothing if it has batches and cell fractions."""
    if design.is_confounded:
        return CONFOUNDED
    batches = (
        f"Batches are not known for {listing(design.unbatched, most=4)}, so this test cannot "
        "rule out that patients and controls were processed apart."
    )
    cells = (
        f"Cell fractions are known for too few samples{design.where}, so the test cannot rule out "
        "that the groups differ only in their mix of cells."
    )
    return f"{when(design.unbatched, batches)} {when(not design.cells, cells)}".strip()


def describe_design(tested: Tested) -> list[str]:
    """Say who was scored, how they were held out, and what could be adjusted for."""
    design, schedule = tested.design, tested.schedule
    apart = f", each keeping a {listing(tested.apart, last='or')} whole" if tested.apart else ""
    cells = {
        "sheet": "Cell fractions come from the sample sheet.",
        "estimated": "Cell fractions were estimated from the betas against a six-cell blood "
        "reference, where the sample sheet had none.",
        "": "",
    }
    return [
        f"The test{design.where} scores {count(design.n_case, 'patient')} "
        f"({listing(design.diseases, most=4)}) and {count(design.n_control, 'control')} from "
        f"{listing(design.cohorts, most=4)}, in up to {schedule.n_folds} folds{apart}.",
        when(
            schedule.n_repeats > 1,
            f"Figures are means over {schedule.n_repeats} deals of the folds.",
        ),
        when(
            design.has_test_only,
            f"Only {design.n_teachers:,} of these samples teach models about disease, and the "
            "in-sample figure is theirs.",
        ),
        when(
            0 < design.n_mixed < design.n_batches,
            f"Of the {count(design.n_batches, 'batch', 'batches')}, {design.n_mixed:,} hold both "
            "patients and controls; only those inform a within-batch effect.",
        ),
        when(
            design.n_batches > len(design.cohorts) and "batch" not in tested.apart,
            "Holding batches out would leave too little to train on, so they span folds.",
        ),
        when(design.n_batches and design.unbatched, "A cohort without batches counts as one."),
        cells[design.cells],
        caveat(design),
        when(
            not design.n_batches,
            "To adjust for batch, add a batch column (slide or plate) to the sample sheet.",
        ),
    ]


def describe_null(tested: Tested, model: str) -> list[str]:
    """Say what shuffled labels give one model, in sample and held out."""
    own, held_out = (tested.effect(model, s) for s in ("in_sample", tested.design.yardstick))
    if math.isnan(held_out.get("null_mean", math.nan)):
        return []
    n, plain = tested.schedule.n_shuffles, tested.effect(model, "plain")
    within = "batches" if tested.design.n_batches else "cohorts"
    return [
        f"With labels shuffled within {within} ({count(n, 'run')}), {tested.labels[model]} still "
        f"has a mean in-sample d of {number(own['null_mean'])}, matching or passing the real one "
        f"in {_matches(own, n)}.",
        f"Held out, the shuffles average {number(plain['null_mean'])}, and "
        f"{number(held_out['null_mean'])} {STEP_WORDS[tested.design.yardstick]}, where they match "
        f"or pass the real {number(held_out['d'])} in {_matches(held_out, n)}.",
    ]


def _matches(effect: pd.Series, n_shuffles: int) -> str:
    if math.isnan(effect["null_p"]):
        return "an unknown number"
    n = round(effect["null_p"] * (n_shuffles + 1)) - 1
    return count(n, "run") if n else "none"


def ladder_caption(tested: Tested) -> str:
    """Caption the figure that takes each model through the steps."""
    design, n = tested.design, tested.schedule.n_shuffles
    extent = "the central 95% of" if n >= 40 else "all"
    has_null = n > 0 and tested.effects["null_mean"].notna().any()
    return (
        f"Each model's effect{design.where} in {count(design.n_case, 'patient')} and "
        f"{count(design.n_control, 'control')}. Each row adds one safeguard to those above it. "
        "Lines are 95% intervals"
        + (", widened for the worst case." if n < MIN_SHUFFLES else ".")
        + when(has_null, f" Grey bars span {extent} {count(n, 'run')} with shuffled labels.")
    )


def unseen(tested: Tested, model: str) -> pd.DataFrame:
    """Pick one model's rows of the transfer table, by disease."""
    step, table = tested.design.yardstick, tested.transfer_table
    rows = table[(table["model"] == model) & (table["step"] == step)]
    return rows.set_index("disease").dropna(subset="unseen_d")


def describe_transfer(tested: Tested, model: str) -> list[str]:
    """Say how one model does on each disease when trained without it."""
    step = tested.design.yardstick
    if (rows := unseen(tested, model)).empty:
        return ["No disease could be left out with enough patients remaining to learn from."]
    each = [
        f"{number(row['unseen_d'])} in {disease}"
        + when(
            math.isfinite(row["seen_d"]), f" (against {number(row['seen_d'])} when trained with it)"
        )
        for disease, row in rows.iterrows()
    ]
    above, below = rows.index[rows["unseen_d_low"] > 0], rows.index[rows["unseen_d_high"] < 0]
    return [
        f"Trained without the disease in question, {tested.labels[model]}{tested.design.where} "
        f"has a d {STEP_WORDS[step]} of {listing(each, most=6)}.",
        f"The interval lies above zero for {listing(above, most=6) if len(above) else 'none'}"
        + when(len(below) > 0, f", and below it for {listing(below, most=6)}")
        + ".",
    ]


def transfer_caption(tested: Tested) -> str:
    """Caption the figure of transfer between diseases."""
    return (
        f"Held-out d {STEP_WORDS[tested.design.yardstick]}{tested.design.where}, with 95% "
        "intervals, for each disease against the controls of its own cohorts. A disease that never "
        "supplies shifts has only the filled point. Intervals of cross-fitted points are widened "
        "for the worst case."
    )


def describe_single_disease(panels: Sequence[Tested]) -> str:
    """Explain an empty section on transfer."""
    if any(len(panel.transfer) for panel in panels):
        return ""
    return "Testing this needs two diseases with ten patients each, which the study does not have."
