"""Gather the other chapters' results under the keys by which the published values name them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import pandas as pd

from clockbook.chapters import (
    cpg_selection,
    elastic_net,
    held_out,
    heterogeneity_and_age,
    heterogeneity_clocks,
    mfss,
    minimal_clocks,
    rectification,
    residuals,
    window_clocks,
)
from clockbook.chapters.contents import find_chapter
from clockbook.chapters.heterogeneity_and_age_text import trend_table
from clockbook.datasets.papers import DISEASES
from clockbook.datasets.studies import open_study
from clockbook.errors import Unsupported
from clockbook.study import Study

Headlines = Iterator[tuple[str, float]]


def headlines(study: Study) -> dict[str, float]:
    """Compute or recall every result. Where panels or cohorts share a key, the first has it."""
    opened = cache(lambda part: open_study(str(study.builtin), part=part))
    values: dict[str, float] = {}
    for module, gather in _GATHERERS.items():
        chapter = find_chapter(module.__name__.rpartition(".")[2])
        parameters = chapter.parameters(study.chapters.get(chapter.name, {}), source="")
        with suppress(Unsupported):
            for key, value in gather(module.analyse(opened(chapter.part), parameters)):
                if pd.notna(value):
                    values.setdefault(key.replace("one_disease_", ""), float(value))
    return values


def _cells(prefix: str, table: pd.DataFrame, *keys: str) -> Headlines:
    """Name each number of a table as ``prefix/key values/column``."""
    numbers = table.set_index(list(keys)).select_dtypes("number").stack()
    return (("/".join([prefix, *index]), value) for index, value in numbers.items())


def _residuals(found: residuals.Residuals) -> Headlines:
    return _cells("residuals", found.effects, "clock", "cohort")


def _selection(found: cpg_selection.Selection) -> Headlines:
    rows = found.correlations.query("importance == 'importance' and measure == 'r2'")
    yield "selection/rising", (rows["low"] > 0).mean()


def _net(found: elastic_net.Nets) -> Headlines:
    yield "net/weight_kept", found.cohort.summary["kept_high"].min()


def _mfss(found: mfss.Fits) -> Headlines:
    for panel in found.panels:
        yield "mfss/k", panel.model.k
        yield from _cells("mfss", panel.accuracy, "cohort", "part")


def _rectification(found: rectification.Rectified) -> Headlines:
    for panel in found.panels:
        for name, taught in panel.models.items():
            yield f"models/{name}/k", taught.model.k
            yield f"models/{name}/n_cpgs", len(taught.model.clock.cpgs)
        yield from _cells("rectified", panel.effects, "model", "cohort")


def _held_out(found: held_out.HeldOut) -> Headlines:
    for row in found.table.itertuples():
        yield f"held_out/{row.model}/{row.cohort}", row.shifts_held_out_d
    series = {disease: accession for accession, disease in DISEASES.items()}
    for panel in found.transfers:
        for row in panel.transfer_table.query("step == 'plain'").itertuples():
            yield f"held_out/{row.model}/{series.get(row.disease)}", row.seen_d


def _loci(found: heterogeneity_and_age.Findings) -> Headlines:
    for cohort in found.main:
        yield from _cells("loci", cohort.counts.reset_index(), "score")
    for cohort in found.second:
        trends = trend_table(cohort)
        yield "trends/second", trends["in_sample_r2"].min()
        yield "trends/second/held_out", trends["quadratic_r2"].min()


def _score_clocks(found: heterogeneity_clocks.Findings) -> Headlines:
    return _cells("read_clocks", found.table, "model")


def _windows(found: window_clocks.Findings) -> Headlines:
    yield from _cells("read_clocks", found.table, "model")
    sizes = found.cohorts[0].sizes
    yield "windows/best_bp", sizes["size_bp"].iloc[sizes["mae"].argmin()]


def _minimal(found: minimal_clocks.Findings) -> Headlines:
    yield from _cells("read_clocks", found.table, "model")
    for each in filter(None, (cohort.combinations for cohort in found.cohorts)):
        r2 = each.table.set_index("model")["r2"].drop(each.both.name)
        alone = [each.windows.name, each.score.name]
        yield "combined/gain", r2.drop(alone).max() - r2[alone].max()


_GATHERERS: dict[Any, Callable[[Any], Headlines]] = {
    residuals: _residuals,
    cpg_selection: _selection,
    elastic_net: _net,
    mfss: _mfss,
    rectification: _rectification,
    held_out: _held_out,
    heterogeneity_and_age: _loci,
    heterogeneity_clocks: _score_clocks,
    window_clocks: _windows,
    minimal_clocks: _minimal,
}
