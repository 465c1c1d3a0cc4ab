"""Chapter 5: whether least squares on ranked CpGs is enough to predict age."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from clockbook.arrays.clock import LinearClock
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.cohort_scores import score_cohort
from clockbook.arrays.recipes import BASIC, N_CANDIDATES, Trainer, prepare
from clockbook.arrays.tuned_net import tuned_net
from clockbook.cache import cached
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number
from clockbook.chapters.ranges import span
from clockbook.chapters.trained import Candidates, ClockGenes, Model, Panel, Patience, each_panel
from clockbook.datasets.clocks import study_clocks
from clockbook.errors import Unsupported
from clockbook.stats.age_error import accuracy
from clockbook.stats.effect_sizes import contrast
from clockbook.stats.splitting import linked_groups
from clockbook.study import Study

MFSS, NET, POOLED = BASIC.name, "elastic_net", "all"
PARTS = ("train", "validation", "test")
MIN_TEST = 5
# A published clock is compared only if it scores nearly the same people.
MIN_SCORED = 0.9
COLUMNS = {
    "label": "Clock",
    "n_cpgs": "CpGs",
    "n": "Controls",
    "r": "r",
    "mae": "MAE (years)",
    "bias": "Mean error (years)",
    "centred_mae": "MAE less cohort offsets",
    "slope": "Slope",
}


class Parameters(ChapterParameters):
    """The patience of the search, and how many of the best age-correlated CpGs it may use."""

    patience: Patience = BASIC.patience
    n_candidates: Candidates = N_CANDIDATES


@dataclass(frozen=True)
class PanelFit:
    """The basic mFSS clock of one panel.

    Attributes
    ----------
    predictions
        ``age``, ``case``, ``cohort``, ``part`` (train, validation or test) and ``predicted``.
    accuracy
        By ``part`` and ``cohort``: the fields of `Accuracy` in the controls, and the patients'
        ``cohens_d``.
    calibration
        The same fields in the test controls, by ``clock`` and ``cohort`` (``all`` when pooled),
        and ``centred_mae``: the MAE once each cohort's mean error is taken away.
    gap_to_net
        The MAE of mFSS minus that of the elastic net, and the ends of its 95% interval.
    unscored
        Labels of the published age clocks that the test controls do not cover.
    n_refused
        Samples with too many gaps for mFSS to score.
    """

    panel: Panel
    model: Model
    net: LinearClock
    predictions: pd.DataFrame
    accuracy: pd.DataFrame
    calibration: pd.DataFrame
    gap_to_net: tuple[float, float, float]
    unscored: tuple[str, ...]
    n_refused: int
    genes: ClockGenes

    @property
    def pooled(self) -> pd.DataFrame:
        """The calibration of each clock over all test controls."""
        return self.calibration[self.calibration["pooled"]].set_index("clock")


@dataclass(frozen=True)
class Fits:
    """One fit for each panel that allows it, and a sentence for each that does not."""

    panels: list[PanelFit]
    left_out: list[str]


@cached
def analyse(study: Study, parameters: Parameters) -> Fits:
    """Train basic mFSS and an elastic net on each panel, and test them beside published clocks."""
    return Fits(*each_panel(study, lambda name, people: _fit(name, people, study, parameters)))


def _fit(name: str, people: Cohort, study: Study, parameters: Parameters) -> PanelFit:
    trainer = prepare(people, parameters.n_candidates)
    panel, recipe = Panel.of(name, people, trainer), replace(BASIC, patience=parameters.patience)
    model = Model.of(recipe, trainer.fit(recipe), trainer, panel)
    predictions = _predictions(model.clock, people)
    tested = predictions[(predictions["part"] == "test") & ~predictions["case"]]
    if len(tested) < MIN_TEST:
        raise Unsupported(
            f"It needs at least {MIN_TEST} controls to test on; the study has {len(tested)}."
        )

    controls, net = people.subset(tested.index), _elastic_net(trainer, people, model.clock, panel)
    own = {MFSS: model.clock, NET: net}
    ages = {key: (clock, clock.predict(controls.betas(clock.cpgs))) for key, clock in own.items()}
    unscored = []
    for key, score in score_cohort(controls, _age_clocks(study)).items():
        if score.values.notna().mean() < MIN_SCORED:
            unscored.append(score.clock.label)
        else:
            ages[f"given_{key}" if key in own else key] = score.clock, score.values
    return PanelFit(
        panel=panel,
        model=model,
        net=net,
        predictions=predictions,
        accuracy=_accuracy(predictions),
        calibration=_calibration(ages, controls.samples),
        gap_to_net=_gap(ages[MFSS][1], ages[NET][1], controls.samples),
        unscored=tuple(unscored),
        n_refused=int(people.samples[list(PARTS)].sum(axis=None)) - len(predictions),
        genes=ClockGenes.of(model.clock, trainer, study),
    )


def _age_clocks(study: Study) -> list[LinearClock]:
    return [clock for clock in study_clocks(study) if clock.unit == "years"]


def _predictions(clock: LinearClock, people: Cohort) -> pd.DataFrame:
    predicted = clock.predict(people.betas(clock.cpgs))
    samples = people.samples.assign(predicted=predicted).dropna(subset="predicted")
    parts = [samples[samples[part]].assign(part=part) for part in PARTS]
    return pd.concat(parts)[["age", "case", "cohort", "part", "predicted"]]


def _elastic_net(trainer: Trainer, people: Cohort, mfss: LinearClock, panel: Panel) -> LinearClock:
    train, validation = people.with_role("train"), people.with_role("validation")
    net = tuned_net(
        trainer.matrix(train),
        train.samples["age"].to_numpy(dtype=float),
        trainer.matrix(validation),
        validation.samples["age"].to_numpy(dtype=float),
    )
    method = f"Elastic net on standardised betas, L1 ratio {net.l1_ratio}, tuned on validation"
    provenance = {**mfss.provenance, "method": method}
    return trainer.clock(net, panel.file(NET), label="Tuned elastic net", provenance=provenance)


def _accuracy(predictions: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (part, cohort), own in predictions.groupby(["part", "cohort"], sort=False):
        controls = own[~own["case"]]
        effect = contrast(own["predicted"] - own["age"], own["case"])
        rows.append(
            {"part": part, "cohort": cohort}
            | asdict(accuracy(controls["predicted"], controls["age"]))
            | {"n_case": effect.n_case, "cohens_d": effect.cohens_d}
        )
    return pd.DataFrame(rows)


def _calibration(
    ages: dict[str, tuple[LinearClock, pd.Series]], controls: pd.DataFrame
) -> pd.DataFrame:
    groups = [(POOLED, controls), *controls.groupby("cohort")]
    return pd.DataFrame(
        {"clock": name, "label": clock.label, "n_cpgs": len(clock.cpgs)}
        | {"cohort": cohort, "pooled": own is controls}
        | asdict(accuracy(predicted[own.index], own["age"]))
        | {"centred_mae": _centred_mae(predicted[own.index] - own["age"], own["cohort"])}
        for name, (clock, predicted) in ages.items()
        for cohort, own in groups
    )


def _centred_mae(errors: pd.Series, cohort: pd.Series) -> float:
    return float((errors - errors.groupby(cohort).transform("mean")).abs().mean())


def _gap(one: pd.Series, other: pd.Series, samples: pd.DataFrame) -> tuple[float, float, float]:
    """Compare two clocks' absolute errors in the same people, with donors as the units."""
    from scipy.special import stdtrit

    gaps = (one - samples["age"]).abs() - (other - samples["age"]).abs()
    gaps = gaps.dropna()
    sums = (gaps - gaps.mean()).groupby(linked_groups(samples.filter(["donor"]))).sum()
    margin = stdtrit(len(sums) - 1, 0.975) * np.sqrt(len(sums) * sums.var()) / len(gaps)
    return gaps.mean(), gaps.mean() - margin, gaps.mean() + margin


def answer(found: Fits) -> list[str]:
    """Give the test error of mFSS, and how it stands against the elastic net, panel by panel."""
    return [sentence for fit in found.panels for sentence in _answer(fit)]


def _answer(fit: PanelFit) -> list[str]:
    own, net = fit.pooled.loc[MFSS], fit.pooled.loc[NET]
    gap, low, high = fit.gap_to_net
    verdict = "better" if high < 0 else "worse" if low > 0 else "not measurably better or worse"
    return [
        f"Least squares on {count(own['n_cpgs'], 'ranked CpG')}{fit.panel.where} predicts the age "
        f"of {count(own['n'], 'unseen control')} with a mean absolute error of "
        f"{number(own['mae'], 1)} years, against {number(net['mae'], 1)} for a tuned elastic net "
        f"with {count(net['n_cpgs'], 'CpG')}.",
        f"That is {verdict} (difference {number(gap, signed=True)} years, 95% interval "
        f"{number(low, signed=True)} to {number(high, signed=True)}).",
        "With each cohort's constant offset removed, the errors are "
        f"{number(own['centred_mae'], 1)} and {number(net['centred_mae'], 1)} years.",
    ]


def describe_search(fit: PanelFit) -> list[str]:
    """Say what was searched, and where the error was lowest."""
    steps, k = fit.model.steps, fit.model.k
    first, best = (number(np.sqrt(steps.loc[step, "validation_mse"]), 1) for step in (1, k))
    fall = f"falls from {first} years with one CpG to {best} at k = {k:,}"
    return [
        *fit.panel.describe(),
        "The root mean squared validation error "
        f"{fall if k > 1 else f'is lowest with one CpG, at {best} years'}.",
        f"The search ended at k = {len(steps):,}.",
        f"The figures leave out {count(fit.n_refused, 'sample')} with too many of its CpGs missing."
        if fit.n_refused
        else "",
    ]


def describe_calibration(fit: PanelFit) -> list[str]:
    """Say how mFSS is calibrated, and where it stands among the published clocks."""
    own, published = fit.pooled.loc[MFSS], fit.pooled.drop([MFSS, NET])
    by_cohort = fit.calibration.query("clock == @MFSS and not pooled")
    sentences = [
        f"In the test controls{fit.panel.where}, mFSS has a mean error of "
        f"{number(own['bias'], 1, signed=True)} years and a slope of {number(own['slope'])}."
    ]
    if len(by_cohort) > 1:
        sentences.append(
            "From cohort to cohort its mean error runs from "
            f"{span(by_cohort['bias'], 1, signed=True)} years."
        )
    if len(published):
        better = published["label"][published["mae"] < own["mae"]]
        sentences.append(
            f"Of the {count(len(published), 'existing age clock')} that can be scored here "
            f"(MAE {span(published['mae'], 1)} years), {listing(better)} "
            f"{'have' if len(better) > 1 else 'has'} a lower error than mFSS."
        )
    if fit.unscored:
        sentences.append(
            f"These samples lack too many CpGs for {listing(fit.unscored, last='or')}."
        )
    return sentences


def describe_limits(study: Study) -> list[str]:
    """Give the limits that belong to the data of the `papers` study."""
    if study.builtin != "papers":
        return []
    return [
        "The paper screened whole arrays and stopped on GSE55763; here the CpGs come in two small "
        "panels, so k and the errors differ from its figures.",
        "The age panel seems to have been chosen on these same cohorts, and the clock panel "
        "consists of the CpGs of Horvath and Hannum, which were chosen for age with the help of "
        "GSE40279.",
        "Both flatter any model that is trained on them.",
    ]
