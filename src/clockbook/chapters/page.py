"""What a notebook shows and saves: its answer, sentences, figures and tables."""

import ast
import base64
import io
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from clockbook.chapters import markup
from clockbook.chapters.contents import Chapter, find_chapter
from clockbook.datasets.studies import open_study
from clockbook.plots.style import DPI, finish
from clockbook.readers.tables import write_csv
from clockbook.study import Study, file_safe

MAX_SHOWN_ROWS = 500
SIMULATED = "Simulated data."


def open_chapter(name: str, variables: Mapping[str, Any]) -> "Page":
    """Check a notebook's parameters and open its study.

    Parameters
    ----------
    name
        The chapter's name.
    variables
        The notebook's ``globals()``. A parameter keeps the value in the study file unless
        papermill sets it or the parameters cell has been changed from its default.
    """
    chapter = find_chapter(name)
    injected = _injected_names(variables.get("In", [])) - {"study", "out"}
    source = f"Parameters of {chapter.stem}"
    defaults = chapter.parameters({}, source=source)
    names = injected | (type(defaults).model_fields.keys() & variables.keys())
    typed = chapter.parameters({key: variables[key] for key in sorted(names)}, source=source)
    changed = {k: v for k, v in typed if k in injected or v != getattr(defaults, k)}

    study = open_study(str(variables["study"]), part=chapter.part)
    parameters = chapter.parameters(study.chapters.get(name, {}) | changed, source=source)
    out = variables.get("out")
    return Page(chapter, study, parameters, Path(str(out)) if out else None)


def _injected_names(history: list[str]) -> set[str]:
    """Find the names that papermill set. It only warns when one of them is unknown."""
    cells = [cell for cell in history if cell.startswith("# Parameters\n")]
    nodes = ast.walk(ast.parse(cells[-1] if cells else ""))
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


class Page:
    """A chapter being written. Every string given to it is shown as plain text."""

    def __init__(self, chapter: Chapter, study: Study, parameters: Any, out: Path | None) -> None:
        self.study = study
        self.parameters = parameters
        self._chapter = chapter
        self._keeps_files = out is not None
        self._scratch = tempfile.TemporaryDirectory()
        self._out = out or Path(self._scratch.name)
        self._out.mkdir(parents=True, exist_ok=True)
        self._n_shown = {"Figure": 0, "Table": 0}

    def answer(self, *sentences: str, simulated: bool | None = None) -> None:
        """Show the answer to the chapter's question. Its first sentence goes on the front page."""
        label = SIMULATED if self._is_simulated(simulated) else ""
        first, *rest = filter(None, sentences)
        headline = f"{label} {first}".strip()
        html = markup.answer(first, " ".join(rest), label=label)
        display(
            {"text/html": html, "text/plain": " ".join([headline, *rest])},
            metadata={"clockbook": {"answer": headline}},
            raw=True,
        )

    def say(self, *sentences: str, simulated: bool | None = None) -> None:
        """Show a paragraph. It is labelled as simulated where the whole page is not."""
        self._paragraph(
            sentences, "text", SIMULATED if simulated and not self.study.simulated else ""
        )

    def figure(
        self, figure: Figure, name: str, caption: str, *, simulated: bool | None = None
    ) -> None:
        """Show a figure above its caption, and save it as PNG and PDF."""
        png = self.path(f"{name}.png")
        with warnings.catch_warnings():
            # Names in a script that the font lacks, or very long ones, must not stop a report.
            warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
            box = finish(figure, simulated=self._is_simulated(simulated))
            figure.savefig(png, dpi=DPI, bbox_inches=box, pil_kwargs={"compress_level": 3})
            if self._keeps_files:
                undated = {"CreationDate": None}
                figure.savefig(png.with_suffix(".pdf"), dpi=300, bbox_inches=box, metadata=undated)
        display(
            {"image/png": _small_png(png), "text/plain": f"<figure {name}>"},
            metadata={
                "image/png": {"width": round(box.width * 110)},
                "clockbook": {"figure": name, "alt": caption},
            },
            raw=True,
        )
        self._paragraph([caption], "caption", self._label("Figure", simulated))

    def table(
        self,
        frame: pd.DataFrame,
        name: str,
        caption: str,
        *,
        columns: Mapping[str, str] | None = None,
        simulated: bool | None = None,
    ) -> None:
        """Show ``columns`` of a table under the given headings, and save all of it as CSV."""
        self.save(frame, name, simulated=simulated)
        frame = self._labelled(frame, simulated)
        if len(frame) > MAX_SHOWN_ROWS:
            caption += f" The first {MAX_SHOWN_ROWS} of {len(frame):,} rows; results/ has them all."
            frame = frame.head(MAX_SHOWN_ROWS)
        headings = dict(columns or {column: column for column in frame if column != "simulated"})
        shown = frame[[key for key in headings if frame.empty or frame[key].notna().any()]]
        text = pd.DataFrame({key: markup.cell_text(values) for key, values in shown.items()})
        text.columns = shown.columns.map(headings)
        numeric = [pd.api.types.is_any_real_numeric_dtype(dtype) for dtype in shown.dtypes]
        write_csv(frame, csv := io.StringIO())
        self._paragraph([caption], "caption", self._label("Table", simulated))
        html = markup.table(text, numeric=numeric)
        html += markup.download_link(csv.getvalue(), self.path(f"{name}.csv").name)
        display({"text/html": html, "text/plain": text.to_string(index=False)}, raw=True)

    def save(self, frame: pd.DataFrame, name: str, *, simulated: bool | None = None) -> None:
        """Save a table as CSV without showing it."""
        write_csv(self._labelled(frame, simulated), self.path(f"{name}.csv"))

    def path(self, filename: str) -> Path:
        """Give a place among the results. No name can lead outside them."""
        return self._out / file_safe(filename).lstrip(".-")[-200:]

    def _is_simulated(self, simulated: bool | None) -> bool:
        if simulated is not None:
            return simulated
        # A mix of real and simulated arrays is pooled, so one simulated cohort taints them all.
        pooled = self._chapter.part == "arrays" and any(s.simulated for s in self.study.arrays)
        return pooled or (self._chapter.part is not None and self.study.simulated)

    def _labelled(self, frame: pd.DataFrame, simulated: bool | None) -> pd.DataFrame:
        """Turn a named index into columns, and mark the rows of simulated data."""
        frame = frame.reset_index(drop=not any(frame.index.names))
        marked = self._is_simulated(simulated) and "simulated" not in frame
        return frame.assign(simulated=True) if marked else frame

    def _label(self, kind: str, simulated: bool | None) -> str:
        self._n_shown[kind] += 1
        label = f"{kind} {self._chapter.number}.{self._n_shown[kind]}."
        return f"{label} {SIMULATED}" if self._is_simulated(simulated) else label

    def _paragraph(self, sentences: Sequence[str], kind: str, label: str) -> None:
        if text := " ".join(filter(None, sentences)):
            html = markup.paragraph(text, kind=kind, label=label)
            display({"text/html": html, "text/plain": f"{label} {text}".strip()}, raw=True)


def _small_png(path: Path) -> str:
    """Encode a figure for the page in 256 colours, at about a third of the size."""
    buffer = io.BytesIO()
    with Image.open(path) as image:
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()
