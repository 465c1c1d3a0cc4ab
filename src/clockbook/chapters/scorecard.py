"""Chapter 15: each headline number of the two papers beside ours."""

import math
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pandas as pd

from clockbook.chapters.headlines import headlines
from clockbook.chapters.parameters import ChapterParameters
from clockbook.chapters.phrases import count, listing, number
from clockbook.study import Study

REPRODUCED, DIFFERS, NOT_TESTABLE = VERDICTS = ("reproduced", "differs", "not testable")
COLUMNS = {
    "quantity": "Quantity",
    "printed": "Published",
    "ours": "Ours",
    "verdict": "Verdict",
    "reason": "Reason",
}

# Why ours may differ from a published value.
DIFFERENCES = {
    "transform": "The paper inverted Horvath's transform in base 10 instead of e.",
    "rounded_weights": "The paper rounded the weights to three decimals.",
    "rank_correlation": "The paper judged by eye; ours counts clearly positive rank correlations.",
    "no_statistic": "The paper shows a plot and no statistic; ours compares each net with a twin.",
    "panel": "Ours chose among far fewer CpGs, and stopped on other people.",
}
OTHER_BETAS = "GEO's betas may be processed differently from the authors'."
OTHER_STUDY = "It needs the study papers or papers-full."
# Why there may be no figure of ours.
GAPS = {
    "composite": "The public composite lacks these betas.",
    "validation": "GSE55763 is not among the extracts.",
    "tauopathies": "GSE53740 is not among the extracts.",
}
# Data that shows the method at work, but cannot test the published value.
STAND_INS = {
    "simulated": "Ours is from simulated reads.",
    "mice": "Ours is from mice, with errors in months.",
}


class Parameters(ChapterParameters):
    """The chapter has no settings."""


@dataclass(frozen=True)
class Scorecard:
    """One row per published value.

    Attributes
    ----------
    table
        ``section``, ``quantity``, the ``published`` value, the ``margin`` allowed, our ``value``
        and its ``held_out`` counterpart, ``verdict`` and ``reason``; and both values as they are
        shown, ``printed`` and ``ours``.
    """

    table: pd.DataFrame

    def section(self, *names: str) -> pd.DataFrame:
        """Pick the rows of some sections."""
        return self.table[self.table["section"].isin(names)]

    @property
    def effects(self) -> pd.DataFrame:
        """The rectified clocks' effect sizes that we could compute, with numeric ``published``."""
        rows = self.section("rectification").dropna(subset="value")
        return rows[rows["quantity"].str.contains(": d, ")].astype({"published": float})


def analyse(study: Study, parameters: Parameters) -> Scorecard:
    """Set the other chapters' results beside the published ones."""
    if not study.is_about_papers:
        return Scorecard(compare(published(), {}).table.assign(reason=OTHER_STUDY))
    return compare(published(), headlines(study), full_arrays=study.builtin == "papers-full")


def published() -> pd.DataFrame:
    """Read the published values, as printed."""
    path = Path(__file__).parent / "data" / "published.csv"
    return pd.read_csv(path, comment="#", dtype=str).astype({"margin": float})


def compare(
    claims: pd.DataFrame, ours: dict[str, float], *, full_arrays: bool = False
) -> Scorecard:
    """Give each published value its verdict, and the reason unless it is reproduced."""
    table = claims.assign(value=claims["key"].map(ours), held_out=claims["held_out_key"].map(ours))
    verdicts = [_verdict(row, full_arrays) for _, row in table.iterrows()]
    table[["verdict", "reason"]] = verdicts
    table["ours"] = [_as_printed(row) for _, row in table.iterrows()]
    table["printed"] = table["published"].str.replace(r"^-", "−", regex=True)
    return Scorecard(table.drop(columns=["key", "held_out_key"]))


def _verdict(row: pd.Series, full_arrays: bool) -> tuple[str, str]:
    why = row["reason"]
    if why in STAND_INS:
        return NOT_TESTABLE, STAND_INS[why]
    if math.isnan(row["value"]):
        return NOT_TESTABLE, GAPS.get(why, "The data at hand gives no such figure.")
    if agrees(row["published"], row["value"], row["margin"]):
        return REPRODUCED, ""
    if full_arrays and why in ("panel", "rounded_weights", *GAPS):
        return DIFFERS, OTHER_BETAS
    return DIFFERS, DIFFERENCES.get(why, "Unexplained.")


def agrees(printed: str, value: float, margin: float = math.nan) -> bool:
    """Tell whether a value meets a printed bound, or lies within the margin of a printed number.

    Without a margin, the value has to round to the printed digits.
    """
    if printed[0] in "<>":
        return value < float(printed[1:]) if printed[0] == "<" else value > float(printed[1:])
    if math.isnan(margin):
        margin = 0.5 * 10.0 ** _last_digit(printed)
    return abs(value - float(printed)) <= margin


def _last_digit(printed: str) -> int:
    return int(Decimal(printed.lstrip("<>")).as_tuple().exponent)


def _as_printed(row: pd.Series) -> str:
    """Write ours to the published precision, with its held-out counterpart if it has one."""
    value, printed = row["value"], row["published"]
    if math.isnan(value):
        return "–"
    if "e-" in printed:
        return f"{value:.1e}"
    text = number(value, 0 if value.is_integer() else max(-_last_digit(printed), 2))
    return text if pd.isna(row["held_out"]) else f"{text} (held out: {number(row['held_out'])})"


def answer(found: Scorecard) -> list[str]:
    """Count the verdicts, over all and where the data is the authors' own."""
    if found.table["value"].isna().all():
        return ["This study cannot test the published values.", OTHER_STUDY]
    rows = found.effects.dropna(subset="held_out")
    return [
        f"Of {count(len(found.table), 'published value')}, {_tally(found.table)}.",
        f"In the audit of published clocks, {_tally(found.section('audit'))}.",
        f"Of the effects that paper 1 measured on the people who set the clock's signs, "
        f"{(rows['held_out'] < rows['value']).sum()} of {len(rows)} shrink on held-out people.",
        "No value of paper 2 can be tested, because its reads are not at hand.",
    ]


def describe(found: Scorecard, *sections: str) -> str:
    """Count the verdicts in some sections."""
    rows = found.section(*sections)
    return f"Of these {len(rows)} values, {_tally(rows)}."


def _tally(rows: pd.DataFrame) -> str:
    words = {
        REPRODUCED: ("is reproduced", "are reproduced"),
        DIFFERS: ("differs", "differ"),
        NOT_TESTABLE: ("cannot be tested on the data at hand",) * 2,
    }
    counts = rows["verdict"].value_counts()
    return listing(
        count(counts[verdict], *words[verdict]) for verdict in VERDICTS if verdict in counts
    )
