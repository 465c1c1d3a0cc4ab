"""Chapter 8: how much of a rectified clock's effect survives a fair test."""

from dataclasses import dataclass

import pandas as pd

from clockbook.arrays.cells import with_cell_fractions
from clockbook.arrays.cohort import Cohort
from clockbook.arrays.methods import NET_ON_MFSS, SIGNED_NET
from clockbook.arrays.recipes import BASIC, IR_MFSS, RECTIFIED, SHIFT_RANKED
from clockbook.cache import cached
from clockbook.chapters import evaluated_text as text
from clockbook.chapters.evaluated import Design, HeldOutParameters, Tested, held_out_table
from clockbook.chapters.phrases import listing, number
from clockbook.chapters.trained import each_panel
from clockbook.study import Study


class Parameters(HeldOutParameters):
    """The folds and shuffles, and the settings of the paper's models as in Chapter 7."""


@dataclass(frozen=True)
class HeldOut:
    """The paper's models on each panel that allows the test, and why the others do not."""

    panels: list[Tested]
    left_out: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """One row per model and panel."""
        return held_out_table(self.panels)

    @property
    def transfers(self) -> list[Tested]:
        """The panels with several diseases."""
        return [panel for panel in self.panels if len(panel.transfer)]


@cached
def analyse(study: Study, parameters: Parameters) -> HeldOut:
    """Cross-fit the paper's models and its two elastic nets, with real and shuffled labels."""

    def test(name: str, people: Cohort) -> Tested:
        panel = with_cell_fractions(people)
        method, labels = parameters.rectification(panel, study)
        return Tested.of(Design.of(name, panel), method, panel, parameters.schedule(study), labels)

    return HeldOut(*each_panel(study, test))


def answer(found: HeldOut) -> list[str]:
    """Follow the rectified clock through the steps on the first panel, and sum up the rest."""
    first = found.panels[0]
    if first.design.is_confounded:
        return [
            "Batch and group coincide, so the effect of disease cannot be estimated.",
            f"The rectified clock's d is {text.descent(first, RECTIFIED.name)}, and all of that "
            "may be technical.",
        ]
    return [
        f"For {text.subject(first.design)}, the rectified clock's d is "
        f"{text.descent(first, RECTIFIED.name)}.",
        *text.survivors(first, _trained(first)),
        text.caveat(first.design),
    ]


def describe_panel(tested: Tested) -> list[str]:
    """Report the panel's leading model, and what the shuffles give."""
    model = leading_model(tested)
    return [
        f"For {text.subject(tested.design)}, {tested.labels[model]} has a d of "
        f"{text.descent(tested, model)}.",
        f"Its error in controls is {_mae(tested, model)} years, against "
        f"{_mae(tested, RECTIFIED.name)} for {RECTIFIED.label} and {_mae(tested, BASIC.name)} for "
        f"{BASIC.label}, which never sees a patient.",
        *text.describe_null(tested, RECTIFIED.name),
    ]


def describe_nets(tested: Tested) -> list[str]:
    """Set each elastic net beside the mFSS model that it would replace."""
    step = tested.design.yardstick
    pairs = {NET_ON_MFSS: leading_model(tested), SIGNED_NET: RECTIFIED.name}

    def figures(model: str) -> str:
        return f"d = {number(tested.effect(model, step)['d'])} at {_mae(tested, model)} years"

    return [
        f"Held out and {text.STEP_WORDS[step]}{tested.design.where}:",
        *(
            f"{tested.labels[net]} reaches {figures(net)} of error, where "
            f"{tested.labels[rival]} reaches {figures(rival)}."
            for net, rival in pairs.items()
        ),
    ]


def describe_transfer(tested: Tested) -> list[str]:
    """Report the leading model on each unseen disease, beside a clock that learned from none."""
    basic = text.unseen(tested, BASIC.name)["unseen_d"]
    each = [f"{number(d)} in {disease}" for disease, d in basic.items()]
    return [
        *text.describe_transfer(tested, leading_model(tested)),
        text.when(
            each,
            f"{BASIC.label}, which learns from no patient, has {listing(each, most=6)}; only what "
            "exceeds that has been carried over.",
        ),
    ]


def describe_limits(study: Study) -> list[str]:
    """Say, in the papers' study, how this test differs from the paper's setting."""
    if study.builtin != "papers":
        return []
    return [
        "In fairness to the paper, its models chose among 10,000 CpGs from the whole array, and "
        "ours among those of a far smaller panel, with another validation cohort.",
        "Its models may hold more signal than these do.",
        "What carries over is the lesson about the test, not a verdict on its fitted clocks.",
    ]


def leading_model(tested: Tested) -> str:
    """Name the model that the paper puts forward for such a panel."""
    return IR_MFSS.name if IR_MFSS.name in tested.labels else SHIFT_RANKED.name


def _trained(tested: Tested) -> list[str]:
    return [model for model in tested.labels if model != BASIC.name]


def _mae(tested: Tested, model: str) -> str:
    return number(tested.control_mae[model], 1)
