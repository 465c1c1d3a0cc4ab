"""Lay out an executed notebook as a page, and offer it as a download."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sphinx.application import Sphinx

from clockbook.report.escaping import literal
from clockbook.report.theme.frames import as_markdown
from clockbook.report.theme.shareable import Cell, as_notebook, shareable_cells, tags

_TITLE = re.compile(r"\s*(# .*)\n?")
_CAPTION = re.compile(r"^\*\*(Figure|Table) (\d+)(?=\.)")
_EDITED = (
    "**Edited.** This page comes from a notebook that was changed or added for this report, so it "
    "is not clockbook's own analysis."
)


@dataclass(frozen=True)
class Run:
    """What a notebook's metadata and name say about its page."""

    number: int | None
    part: str
    edited: bool

    @classmethod
    def of(cls, notebook: dict[str, Any], stem: str) -> "Run":
        stated, in_name = notebook["metadata"].get("clockbook", {}), re.match(r"\d+", stem)
        number = stated.get("number", int(in_name[0]) if in_name else None)
        return cls(number, stated.get("part") or "", bool(stated.get("edited")))


def current_run(app: Sphinx) -> Run | None:
    """Describe the page that is being read, if it is a chapter."""
    return app.env.temp_data.get("clockbook_run")


def _read_chapter(app: Sphinx, page: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(page))
    if path.suffix != ".ipynb":
        return
    notebook = json.loads(source[0])
    run = app.env.temp_data["clockbook_run"] = Run.of(notebook, path.stem)
    cells = shareable_cells(notebook)
    download = Path(app.outdir, f"{page}.ipynb")
    download.parent.mkdir(parents=True, exist_ok=True)
    download.write_text(json.dumps(as_notebook(cells), indent=1), encoding="utf-8")
    source[0] = json.dumps(as_notebook(list(_lay_out(cells, run, path))))


def _lay_out(cells: list[Cell], run: Run, path: Path) -> Iterator[Cell]:
    for place, cell in enumerate(cells):
        if cell["cell_type"] == "markdown" and (title := _TITLE.match(cell["source"])):
            yield _markdown(title[1])
            rest = cell | {"source": cell["source"][title.end() :]}
            cells = [*cells[:place], rest, *cells[place + 1 :]]
            break
    else:
        name = re.sub(r"^\d+[_ -]+", "", path.stem).replace("_", " ")
        yield _markdown(f"# {literal(name[:1].upper() + name[1:])}")
    if run.edited:
        yield _markdown(_EDITED, "clockbook-notice")
    if answer := [output for cell in cells for output in _takeaway(cell)]:
        label = "**Simulated data.**\n\n" * any(_note(output, "simulated") for output in answer)
        text = "\n\n".join(_data(output, "text/markdown") for output in answer)
        yield _markdown(label + text, "clockbook-answer")
    link = f'<a href="{quote(path.name)}" download>Download this notebook</a>'
    yield _markdown(f'<p class="clockbook-download">{link}</p>')
    for cell in cells:
        if cell["cell_type"] != "code" or tags(cell) & {"hide-cell", "hide-output"}:
            yield cell
            continue
        if cell["source"].strip():
            yield _code(cell)
        moved = _takeaway(cell)
        yield from (_result(output, run) for output in cell["outputs"] if output not in moved)


def _takeaway(cell: Cell) -> list[Cell]:
    """Pick the sentences that go under the title."""
    outputs = cell.get("outputs", []) if "takeaway" in tags(cell) else []
    return [o for o in outputs if _data(o, "text/markdown") and _note(o, "kind") in (None, "text")]


def _code(cell: Cell) -> Cell:
    metadata: dict[str, Any] = cell["metadata"]
    for tag, subject in {"parameters": "parameters", "takeaway": "the takeaway's code"}.items():
        if tag in tags(cell):
            prompts = {"code_prompt_show": f"Show {subject}", "code_prompt_hide": f"Hide {subject}"}
            metadata = {"tags": sorted(tags(cell) | {"hide-input"}), "mystnb": prompts}
    return cell | {"metadata": metadata, "outputs": []}


def _result(output: Cell, run: Run) -> Cell:
    """Make an output a cell of its own, so that each can have its style and its alt text."""
    text, html = _data(output, "text/markdown"), _data(output, "text/html")
    if _note(output, "kind") == "caption":
        chapter = "" if run.number is None else f"{run.number}."
        part = f" ({literal(run.part)})" if run.part else ""
        text = _CAPTION.sub(lambda label: f"**{label[1]} {chapter}{label[2]}{part}", text)
        return _markdown(text, "clockbook-caption")
    if text:
        return _markdown(text)
    if html.count("<table") == 1 and re.search(r'<table[^>]* class="dataframe"', html):
        return _markdown(as_markdown(html))
    if "sk-top-container" in html:  # scikit-learn's diagram neither prints nor fits a phone.
        output = output | {"data": {"text/plain": _data(output, "text/plain")}}
    image = {"alt": _note(output, "alt") or "A figure drawn by the code above"}
    return {
        "cell_type": "code",
        "execution_count": None,
        "source": "pass",  # MyST-NB skips a cell without code.
        "metadata": {"tags": ["remove-input"], "mystnb": {"image": image}},
        "outputs": [output],
    }


def _markdown(text: str, style: str = "") -> Cell:
    source = f"::::::{{div}} {style}\n\n{text}\n::::::" if style else text
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _data(output: Cell, mime: str) -> str:
    return "".join(output.get("data", {}).get(mime, ""))


def _note(output: Cell, key: str) -> Any:
    return output.get("metadata", {}).get("clockbook", {}).get(key)


def setup(app: Sphinx) -> None:
    app.connect("source-read", _read_chapter)
