"""The sentences and summary tables of chapter 7."""

import math

import pandas as pd

from clockbook.arrays.recipes import BASIC
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.rectification import PanelModels, Rectified, Trial
from clockbook.study import Study

MAX_TRIAL_FIGURES = 6
EFFECT_COLUMNS = {
    "comparison": "Disease",
    "model_label": "Clock",
    "in_sample": "In-sample",
    "shift": "Shift (years)",
    "cohens_d": "d",
    "p": "p",
    "adjusted_d": "d, age-adjusted",
    "control_mae": "Control MAE (years)",
}
MODEL_COLUMNS = {
    "label": "Clock",
    "shifts_from": "Signs from",
    "k": "Best k",
    "n_cpgs": "CpGs with a weight",
    "validation_rmse": "Validation RMSE (years)",
    "in_sample_d": "d, in-sample",
    "held_out_d": "d, held out",
}


def answer(found: Rectified) -> list[str]:
    """Give each panel's in-sample effect beside its held-out one."""
    sentences = [sentence for own in found.panels for sentence in _answer(own)]
    if any(own.held_out is not None for own in found.panels):
        sentences.append("Chapter 8 tests these effects against shuffled labels and confounders.")
    return sentences


def _answer(own: PanelModels) -> list[str]:
    trial = [trial for trial in own.trials if trial.supplied_shifts][-1]
    basic, (first, *others) = trial.effects.loc[BASIC.name], own.main
    row, disease = trial.effects.loc[first], trial.comparison.disease
    errors = f"{number(basic['control_mae'], 1)} to {number(row['control_mae'], 1)} years"
    sentences = [
        f"For {disease}{' pooled' if trial.pooled else ''}{own.panel.where}, {row['model_label']} "
        f"gives a Cohen's d of {number(row['cohens_d'])} in the people who set its signs"
        f"{_held_out(own, first)}, against {number(basic['cohens_d'])} for basic mFSS.",
        *_held_out_scope(own),
        f"The controls' mean absolute error goes from {errors}.",
    ]
    for name in others:
        row = trial.effects.loc[name]
        sentences.append(
            f"{row['model_label']} gives {number(row['cohens_d'])} in-sample"
            f"{_held_out(own, name)}, at an error of {number(row['control_mae'], 1)} years."
        )
    return sentences


def _held_out_scope(own: PanelModels) -> list[str]:
    if own.held_out is None:
        return ["No held-out figure could be computed.", own.refusal]
    if own.held_out["within_batch_d"].isna().all():
        return ["Batch is not ruled out: it is not recorded for all, or follows disease."]
    return []


def _held_out(own: PanelModels, name: str) -> str:
    if own.held_out is None:
        return " (which flatters it)"
    d, of_all, within = own.held_out.loc[name, ["shifts_held_out_d", "cohens_d", "within_batch_d"]]
    # The within-batch figure is of everyone scored, so it fits here only if they are the same.
    batches = f" ({number(within)} within batches)" if math.isfinite(within) and d == of_all else ""
    return f" and {number(d)} when they are held out{batches}"


def describe_training(found: Rectified, own: PanelModels) -> list[str]:
    """Say who trained a panel's clocks, and who set their signs."""
    taught = own.models[own.main[0]]
    how = {"paper": "at age 49.5, as in the paper", "adjusted": "within cohorts, at equal age"}
    sentences = [
        *own.panel.describe(),
        f"Shifts were measured {how[found.method]}, in {len(taught.teachers):,} people: controls, "
        f"and patients with {listing(taught.diseases, last='or', most=5)}.",
    ]
    single = [each for name, each in own.models.items() if each.diseases and name not in own.main]
    if single:
        sentences.append(
            "IR-mFSS pools these diseases, and the one-disease clocks take "
            f"{single[0].diseases[0]} alone."
        )
    return sentences


def model_table(own: PanelModels) -> pd.DataFrame:
    """Summarise each model's search."""
    table = pd.DataFrame(
        {
            "model": name,
            "label": taught.model.recipe.label,
            "shifts_from": listing(taught.diseases, most=3),
            "n_teachers": len(taught.teachers),
            "k": taught.model.k,
            "n_cpgs": len(taught.model.clock.cpgs),
            "validation_rmse": taught.model.steps["validation_mse"][taught.model.k] ** 0.5,
            "age_shift": taught.age_shift,
        }
        for name, taught in own.models.items()
    )
    held_out = pd.DataFrame() if own.held_out is None else own.held_out
    effects = held_out.reindex(columns=["in_sample_d", "shifts_held_out_d"])
    return table.join(effects.rename(columns={"shifts_held_out_d": "held_out_d"}), on="model")


def describe_limits(study: Study) -> list[str]:
    """Give the limit that belongs to the data of the `papers` study."""
    if study.builtin != "papers":
        return []
    return [
        "The paper chose from 10,000 CpGs of a whole array.",
        "These panels offer far fewer, picked for age and not for disease, so smaller effects "
        "here do not contradict it.",
    ]


def drawn_trials(own: PanelModels) -> list[Trial]:
    """Choose the trials that get a figure: unseen people first, then the largest."""
    first = sorted(own.trials, key=lambda t: (t.supplied_shifts, -t.comparison.n_case))
    return [trial for trial in own.trials if any(trial is t for t in first[:MAX_TRIAL_FIGURES])]


def caption(own: PanelModels, trial: Trial) -> str:
    """Say who is in a trial's figure, and whether they set any clock's signs."""
    comparison, effects = trial.comparison, trial.effects
    seen = effects["model_label"][effects["in_sample"]]
    return (
        f"{count(comparison.n_control, 'control')} and {count(comparison.n_case, 'patient')} with "
        f"{comparison.disease}; {comparison.cohort}{own.panel.where}. "
        + (
            f"In-sample for {listing(seen)}, whose signs were set with these people. "
            if len(seen)
            else "None of these people set any clock's signs. "
        )
        + "r and MAE are the controls'. Residuals are centred on each cohort's controls."
    )
