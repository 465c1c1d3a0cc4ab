"""What a notebook shows and saves: its sentences, figures, tables and clocks."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython.display import display

from clockbook.io.tables import write_csv
from clockbook.report.escaping import literal
from clockbook.report.parameters import check_running
from clockbook.report.prose import Prose
from clockbook.stats.labels import MIN_PEOPLE
from clockbook.study import Study, file_safe

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from clockbook.arrays.cohort import Cohort
    from clockbook.clocks.clock import Clock
    from clockbook.reads.cohort import ReadCohort

MAX_SHOWN_ROWS = 500
GROUP_SIZES = ["n", "n_case", "n_control", "n_people"]
"""Columns that count people. A row with fewer than five in one of them is not shown."""


class Page:
    """A chapter being written.

    Sentences, captions and table cells are Markdown templates, as for `str.format`. Every value is
    shown as plain text, whatever it holds. Numbers get a true minus sign, and two decimals unless
    the template says otherwise. These formats are added:

    ==========================  ==========================
    ``{x:list}``, ``{x:or}``    a, b and c; a, b or c
    ``{x:list .1f}``            1.0, 2.5 and 3.1
    ``{x:range.1f}``            1.0 to 3.1
    ``{n:count locus/loci}``    1 locus; 2 loci
    ``{p:p}``                   0.034; 4e-08
    ==========================  ==========================

    Parameters
    ----------
    chapter
        Its name, under which the study file sets its parameters.
    data
        What it is about. Files are named after a panel or a sequencing cohort, and simulated data
        are labelled.
    out
        The folder for its files. Without one, nothing is saved.

    Attributes
    ----------
    saves
        Whether files are saved.
    """

    def __init__(self, chapter: str, data: "Cohort | ReadCohort | Study", *, out: str = "") -> None:
        study = data if isinstance(data, Study) else data.study
        self.simulated, self.saves = data.simulated, bool(out)
        self._part = getattr(data, "panel", "") or getattr(data, "name", "")
        self._out = Path(str(out))
        self._shown: dict[str, list[str]] = {"Figure": [], "Table": []}
        for note in check_running(chapter, study):
            self.say("*{note}*", note=note)
        if self.simulated:
            self.say("**Simulated data.** Nothing on this page is a finding about real people.")

    def say(self, template: str, /, **values: Any) -> None:
        """Show a paragraph."""
        self._markdown(Prose().format(template, **values))

    def words(self, template: str, /, **values: Any) -> str:
        """Fill a template as plain text, for a table that holds sentences."""
        return Prose(markdown=False).format(template, **values)

    def figure(
        self,
        plot: "Axes | Figure",
        name: str,
        caption: str,
        /,
        *,
        simulated: bool | None = None,
        **values: Any,
    ) -> None:
        """Show the whole figure that `plot` is in above its caption, and save it as PNG and PDF.

        `simulated` overrides the page's own label, as for a toy example beside real data.
        """
        from clockbook.plots.export import export

        simulated = self.simulated if simulated is None else simulated
        png, width = export(plot, self.path(f"{name}.png") if self.saves else None, simulated)
        alt = Prose(markdown=False).format(caption, **values)
        display(
            {"image/png": base64.b64encode(png).decode(), "text/plain": f"<figure {name}>"},
            metadata={"image/png": {"width": width}, "clockbook": {"figure": name, "alt": alt}},
            raw=True,
        )
        text = self._caption("Figure", name, Prose().format(caption, **values), simulated)
        self._markdown(text + self._link("PDF", self._file(f"{name}.pdf")), kind="caption")

    def table(
        self,
        frame: pd.DataFrame,
        name: str,
        caption: str,
        columns: Mapping[str, str] | None = None,
        /,
        *,
        simulated: bool | None = None,
        **values: Any,
    ) -> None:
        """Show a table below its caption, and save all of its columns as CSV.

        The file is linked from the page, so it must not hold people's rows: `save` those.

        Parameters
        ----------
        columns
            The template of a cell, by heading: ``{"d (95% interval)": "{d} ({low} to {high})"}``.
            A cell with a missing value is a dash, and a column of dashes is left out. By default
            every column is shown.
        """
        simulated = self.simulated if simulated is None else simulated
        frame, text = _flat(frame), Prose().format(caption, **values)
        sizes = frame.filter(GROUP_SIZES)
        if (small := ((sizes > 0) & (sizes < MIN_PEOPLE)).any(axis="columns")).any():
            text += f" Rows about fewer than {MIN_PEOPLE} people are left out."
        if len(frame) > MAX_SHOWN_ROWS:
            text += f" The first {MAX_SHOWN_ROWS} of {len(frame):,} rows."
        self.save(frame, name, simulated=simulated)
        file = self._file(f"{name}.csv")
        text = self._caption("Table", name, text, simulated)
        self._markdown(text + ("" if small.any() else self._link("CSV", file)), kind="caption")
        self._markdown(_pipe_table(frame[~small].head(MAX_SHOWN_ROWS), columns, values), "table")

    def save(
        self,
        frame: pd.DataFrame,
        name: str,
        *,
        whole_study: bool = False,
        simulated: bool | None = None,
    ) -> None:
        """Save a table as CSV, without showing it or linking to it.

        With `whole_study` its name does not end in the panel's or cohort's, and a build stacks it
        with the tables of that name from other runs.
        """
        if self.saves:
            frame = _flat(frame)
            if self.simulated if simulated is None else simulated:
                frame = frame.assign(simulated=frame.get("simulated", True))
            write_csv(frame, self.path(f"{name}.csv", whole_study=whole_study))

    def save_clock(self, clock: "Clock") -> str:
        """Save a clock for ``clockbook predict``. Gives the file's name, or "" if there is none."""
        from clockbook.clocks.files import can_save, save_clock

        if not (self.saves and len(clock.weights) and can_save(clock)):
            return ""
        if clock.is_for_reads:
            path = self.path(f"clock_{self._part}_{clock.name}.csv", whole_study=True)
        else:
            path = self.path(f"clock_{clock.name}.csv")
        save_clock(clock, path)
        return path.name

    def path(self, filename: str, *, whole_study: bool = False) -> Path:
        """Give a file a place among the results. No name can lead outside them."""
        self._out.mkdir(parents=True, exist_ok=True)
        return self._out / self._file(filename, whole_study=whole_study)

    def _file(self, filename: str, *, whole_study: bool = False) -> str:
        stem, _, suffix = filename.rpartition(".")
        part = f"_{self._part}" if self._part and not whole_study else ""
        return file_safe(f"{stem}{part}")[:200].lstrip(".-") + f".{suffix}"

    def _caption(self, kind: str, name: str, text: str, simulated: bool) -> str:
        shown = self._shown[kind]
        shown += [name] * (name not in shown)
        return f"**{kind} {shown.index(name) + 1}.{' Simulated data.' * simulated}** {text}"

    def _link(self, text: str, filename: str) -> str:
        # From DIR/notebooks and from the book's chapters alike, the results are next door.
        return f" [{text}](../results/{filename})"

    def _markdown(self, text: str, kind: str = "text") -> None:
        metadata = {"clockbook": {"kind": kind, "simulated": self.simulated}}
        display({"text/markdown": text}, metadata=metadata, raw=True)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a named index into columns."""
    return frame.reset_index(drop=not any(frame.index.names))


def _pipe_table(
    frame: pd.DataFrame, columns: Mapping[str, str] | None, values: Mapping[str, Any]
) -> str:
    prose = Prose()
    if columns is None:
        headings = map(literal, frame.columns)
        frame = frame.set_axis([f"c{place}" for place in range(frame.shape[1])], axis="columns")
        cells = dict(zip(headings, (f"{{{name}}}" for name in frame), strict=True))
    else:
        cells = {prose.format(heading, **values): cell for heading, cell in columns.items()}
    rows, table = frame.to_dict("records"), []
    for heading, template in cells.items():
        used = frame.filter([field for _, field, _, _ in prose.parse(template) if field])
        known = used.notna().all(axis="columns")
        if known.any() or frame.empty:
            is_number = used.shape[1] and pd.api.types.is_any_real_numeric_dtype(used.iloc[:, 0])
            texts = (
                prose.vformat(template, (), {**values, **row}) if complete else "–"
                for row, complete in zip(rows, known, strict=True)
            )
            table.append([heading, "--:" if is_number else ":--", *texts])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*table, strict=True))
