"""Chapter 7: whether a clock with no negative feature shift tells patients from controls."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from clockbook.arrays.coherence import ShiftMethod, coherence
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.comparisons import Comparison, comparisons, too_few
from clockbook.arrays.held_out import N_REPEATS, held_out_effects
from clockbook.arrays.recipes import (
    BASIC,
    IR_MFSS,
    N_CANDIDATES,
    RECTIFIED,
    SHIFT_RANKED,
    Recipe,
    Trainer,
    cohort_shifts,
    prepare,
    shift_method,
)
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import listing
from clockbook.chapters.trained import Candidates, ClockGenes, Model, Panel, Patience, each_panel
from clockbook.errors import InputError, Unsupported, suggest
from clockbook.stats.age_error import accuracy
from clockbook.stats.effect_sizes import contrast
from clockbook.stats.group_effects import adjusted_effect
from clockbook.study import Study

MIN_TEACHING, MIN_TESTED = 10, 5
POOLED = "all"


class Parameters(ChapterParameters):
    """Settings of the rectified searches.

    `pooled_patience` is that of IR-mFSS. Where several diseases supply shifts, `disease` names
    the one for the one-disease clocks; by default it is the one with the most patients.
    `n_repeats` is the number of deals of the folds behind the held-out figure.
    """

    patience: Patience = RECTIFIED.patience
    pooled_patience: Patience = IR_MFSS.patience
    n_candidates: Candidates = N_CANDIDATES
    shifts: Literal["auto", "adjusted", "paper"] = "auto"
    disease: str = ""
    n_repeats: Annotated[int, Field(ge=1, le=50)] = N_REPEATS


@dataclass(frozen=True)
class Taught:
    """A model, with the diseases and the people that set its signs; none for basic mFSS."""

    model: Model
    diseases: tuple[str, ...]
    teachers: pd.Index
    age_shift: float


@dataclass(frozen=True)
class Trial:
    """Every model of a panel on one set of patients and controls.

    Attributes
    ----------
    predicted, residuals
        Samples by models. The residuals of each cohort's controls have a mean of zero.
    effects
        By ``model``: the fields of `Contrast`, the controls' ``r`` and ``control_mae``, and
        ``in_sample``, true if any of these people set its signs. ``adjusted_d`` allows for age
        and cohort; ``uncentred_d`` pools cohorts without removing their offsets, as the paper does.
    """

    comparison: Comparison
    pooled: bool
    supplied_shifts: bool
    predicted: pd.DataFrame
    residuals: pd.DataFrame
    effects: pd.DataFrame


@dataclass(frozen=True)
class PanelModels:
    """The models of one panel, by recipe name, and their trials.

    Attributes
    ----------
    main
        Names of the models whose signs come from everyone with the ``shifts`` role.
    held_out
        Their cross-fitted effects, from `held_out_effects`; None, with a `refusal`, if too few.
    genes
        Of the last of them.
    """

    panel: Panel
    models: dict[str, Taught]
    main: list[str]
    trials: list[Trial]
    held_out: pd.DataFrame | None
    refusal: str
    genes: ClockGenes

    @property
    def effects(self) -> pd.DataFrame:
        """One row for each model in each trial."""
        return pd.concat([trial.effects for trial in self.trials]).reset_index()


@dataclass(frozen=True)
class Rectified:
    """The models of each panel that allows them, and a sentence for each that does not."""

    panels: list[PanelModels]
    left_out: list[str]
    method: ShiftMethod


@cached
def analyse(study: Study, parameters: Parameters) -> Rectified:
    """Train the paper's rectified models on each panel, and try them on every disease."""
    panels, left_out = each_panel(study, lambda name, own: _panel(name, own, study, parameters))
    return Rectified(panels, left_out, shift_method(study, parameters.shifts))


def _panel(name: str, people: Cohort, study: Study, parameters: Parameters) -> PanelModels:
    samples, method = people.samples, shift_method(study, parameters.shifts)
    teachers = samples[samples["shifts"]]
    if not comparisons(teachers, min_group=MIN_TEACHING):
        raise too_few(teachers, MIN_TEACHING, "the samples that may supply shifts have")
    trainer = prepare(people, parameters.n_candidates)
    panel = Panel.of(name, people, trainer)
    plan = [(BASIC, teachers[:0]), *_plan(teachers, parameters)]
    models = {
        r.name: _teach(r, people.subset(own.index), trainer, panel, method) for r, own in plan
    }
    main = [recipe for recipe, own in plan if own is teachers]

    tried = people.subset(samples["shifts"] | samples["test"])
    betas = tried.betas(trainer.cpgs)
    predicted = pd.DataFrame({key: each.model.clock.predict(betas) for key, each in models.items()})
    held_out, refusal = None, ""
    try:
        held_out = held_out_effects(
            people,
            main,
            shift_method=method,
            n_candidates=parameters.n_candidates,
            n_repeats=parameters.n_repeats,
            seed=study.seed,
        )
    except Unsupported as error:
        refusal = str(error)
    return PanelModels(
        panel=panel,
        models=models,
        main=[recipe.name for recipe in main],
        trials=_trials(tried.samples, predicted, models),
        held_out=held_out,
        refusal=refusal,
        genes=ClockGenes.of(models[main[-1].name].model.clock, trainer, study),
    )


def _plan(teachers: pd.DataFrame, parameters: Parameters) -> list[tuple[Recipe, pd.DataFrame]]:
    """Pair each rectified recipe with the people who set its signs."""
    recipes = [replace(each, patience=parameters.patience) for each in (RECTIFIED, SHIFT_RANKED)]
    if teachers["group"][teachers["case"]].nunique() == 1:
        return [(recipe, teachers) for recipe in recipes]
    usable = comparisons(teachers, min_group=MIN_TEACHING)
    disease = parameters.disease or usable[0].disease
    own = [each.samples for each in usable if each.disease.casefold() == disease.casefold()]
    if not own:
        known = suggest(disease, (each.disease for each in usable))
        raise InputError(f"rectification: too few patients with {disease!r} supply shifts.{known}")
    recipes = [
        replace(each, name=f"one_disease_{each.name}", label=f"One-disease {kind}")
        for each, kind in zip(recipes, ["rectified", "shift-ranked"], strict=True)
    ]
    pooled = replace(IR_MFSS, patience=parameters.pooled_patience)
    return [*((recipe, pd.concat(own)) for recipe in recipes), (pooled, teachers)]


def _teach(
    recipe: Recipe, teachers: Cohort, trainer: Trainer, panel: Panel, method: ShiftMethod
) -> Taught:
    samples = teachers.samples
    if not recipe.rectified:
        return Taught(
            Model.of(recipe, trainer.fit(recipe), trainer, panel), (), samples.index, float("nan")
        )
    diseases = tuple(samples["group"][samples["case"]].value_counts().index)
    shifts = cohort_shifts(teachers, trainer.cpgs, method)
    source = f"{method}, from {len(samples)} people: controls and {listing(diseases)}"
    model = Model.of(recipe, trainer.fit(recipe, shifts.to_numpy()), trainer, panel, shifts=source)
    if model.clock.weights.empty:
        raise Unsupported("It needs a CpG that the patients shift in the direction of ageing.")
    return Taught(model, diseases, samples.index, coherence(model.clock.weights, shifts).age_shift)


def _trials(
    samples: pd.DataFrame, predicted: pd.DataFrame, models: dict[str, Taught]
) -> list[Trial]:
    """Try each disease among those who supplied shifts, then among those who did not."""
    trials = []
    for supplied in (True, False):
        part = samples[samples["shifts"] == supplied]
        if not supplied:
            # A cohort that was split gives two trials, which need different names.
            twice = part["cohort"].isin(samples["cohort"][samples["shifts"]])
            part = part.assign(cohort=part["cohort"].mask(twice, part["cohort"] + ", test part"))
        compared = comparisons(part, min_group=MIN_TESTED)
        trials += [_trial(each, predicted, models, False, supplied) for each in compared]
        if len(compared) > 1:
            everyone = part[part["cohort"].isin([each.cohort for each in compared])]
            diseases = everyone["group"][everyone["case"]].unique()
            name = diseases[0] if len(diseases) == 1 else f"{len(diseases)} diseases"
            trials.append(
                _trial(
                    Comparison("pooled" if supplied else "pooled, test", name, everyone),
                    predicted,
                    models,
                    True,
                    supplied,
                )
            )
    return trials


def _trial(
    comparison: Comparison,
    predicted: pd.DataFrame,
    models: dict[str, Taught],
    pooled: bool,
    supplied: bool,
) -> Trial:
    samples = comparison.samples
    predicted, age, case = predicted.loc[samples.index], samples["age"], samples["case"]
    errors = predicted.sub(age, axis=0)
    residuals = errors - errors.mask(case, axis=0).groupby(samples["cohort"]).transform("mean")
    rows = []
    for name, taught in models.items():
        fit = accuracy(predicted[name][~case], age)
        rows.append(
            {"model": name, "model_label": taught.model.recipe.label}
            | {"cohort": POOLED if pooled else comparison.cohort, "disease": comparison.disease}
            | {
                "comparison": comparison.label,
                "in_sample": samples.index.isin(taught.teachers).any(),
            }
            | asdict(contrast(residuals[name], case))
            | {"adjusted_d": adjusted_effect(residuals[name], samples).d}
            | {"uncentred_d": contrast(errors[name], case).cohens_d}
            | {"r": fit.r, "control_mae": fit.mae}
        )
    effects = pd.DataFrame(rows).set_index("model").drop(columns=["control_mean", "case_mean"])
    return Trial(comparison, pooled, supplied, predicted, residuals, effects)
