"""Write the front page: each chapter's question with its computed answer, and one figure."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from clockbook.chapters.markup import answer, paragraph
from clockbook.report import notebook
from clockbook.report.runs import Outcome
from clockbook.study import Study

# The first of these that the book has goes on the front page.
LEAD_FIGURES = ("held_out_steps_age_panel", "held_out_steps", "residual_effects")
FIGURE_FILE = "chapters/front.png"
SECTIONS = {"arrays": "On arrays", "sequencing": "On sequencing reads", None: "The papers, checked"}

ABOUT_PAPERS = (
    "This book repeats the analyses of two papers on DNA-methylation age clocks, one on arrays "
    "{cite:p}`skinner2025` and one on bisulfite reads {cite:p}`karetnikov2024`, and then tests "
    "their claims on held-out samples. "
    "It uses public data, except that reads from donors of known age are simulated and labelled so."
)
ABOUT_PANELS = (
    "The arrays are two [extracts](guide/data.md) of the first paper's data, far smaller than what "
    "its authors had: an *age panel* for arthritis, and a *clock panel* that spans four diseases."
)
ABOUT_OWN_DATA = (
    "This report asks what DNA-methylation age clocks can tell about this study's samples, with "
    "the methods of {cite:t}`skinner2025` and {cite:t}`karetnikov2024`."
)
HOW_TO_READ = (
    "Every answer below was computed from the data. "
    "Cohen's d is the gap between patients and controls, in standard deviations. "
    "New to clocks? Start with the [primer](primer.md). "
    "To run the book on other samples, see the [manual](guide/start.md)."
)


def write_front_page(folder: Path, study: Study, outcomes: Sequence[Outcome]) -> None:
    """Write ``index.md`` and its figure into the book's folder."""
    built = [outcome for outcome in outcomes if not outcome.left_out]
    blocks = [f"# {_literal(study.title)}"]
    if study.simulated:
        warning = "Every sample here is simulated, so these findings say nothing about real people."
        blocks.append(answer(warning, "", label="Simulated data."))
    blocks.append(ABOUT_PAPERS if study.is_about_papers else ABOUT_OWN_DATA)
    blocks += [ABOUT_PANELS, HOW_TO_READ] if study.builtin == "papers" else [HOW_TO_READ]
    blocks += _lead_figure(folder, built)
    for part, heading in SECTIONS.items():
        if own := [outcome for outcome in built if outcome.chapter.part == part]:
            blocks += [f"## {heading}", *(_finding(outcome) for outcome in own)]
    blocks += _left_out([outcome for outcome in outcomes if outcome.left_out])
    (folder / "index.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _literal(text: str) -> str:
    """Escape all punctuation that Markdown or MyST could act on."""
    return re.sub(r"([!-+\-./:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def _lead_figure(folder: Path, built: Sequence[Outcome]) -> list[str]:
    figures = {
        name: (*figure, outcome.chapter)
        for outcome in built
        for name, figure in notebook.figures(outcome.notebook()).items()
    }
    if not figures:
        return []
    png, caption, chapter = figures[next(n for n in (*LEAD_FIGURES, *figures) if n in figures)]
    (folder / FIGURE_FILE).write_bytes(png)
    return [
        f"![A figure from chapter {chapter.number}, described below]({FIGURE_FILE})",
        paragraph(caption, kind="caption", label=f"From chapter {chapter.number}."),
    ]


def _finding(outcome: Outcome) -> str:
    executed, chapter = outcome.notebook(), outcome.chapter
    link = f"[{chapter.number}\\. {notebook.question(executed)}](chapters/{chapter.stem}.ipynb)"
    return f"**{link}**\n\n{paragraph(notebook.answer(executed), kind='finding')}"


def _left_out(outcomes: Sequence[Outcome]) -> list[str]:
    """List absent chapters, those with the same reason together."""
    by_reason: dict[str, list[str]] = {}
    for outcome in outcomes:
        title = f"{outcome.chapter.number}. {notebook.question(outcome.notebook())}"
        by_reason.setdefault(outcome.left_out, []).append(f"<strong>{html.escape(title)}</strong>")
    blocks = [
        f"<p>{'<br>'.join(titles)}</p>\n\n{paragraph(reason, kind='finding')}"
        for reason, titles in by_reason.items()
    ]
    return ["## Chapters left out", *blocks] if blocks else []
