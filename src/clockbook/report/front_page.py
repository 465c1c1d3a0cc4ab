"""Write the front page, from the chapters' takeaways, and the page that lists their results."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nbformat import NotebookNode

from clockbook.report import notebook
from clockbook.report.escaping import literal
from clockbook.report.results import Names
from clockbook.report.runs import Outcome
from clockbook.study import Study, file_safe

SECTIONS = {"arrays": "On arrays", "sequencing": "On sequencing", None: "Further chapters"}
SIMULATED = "**Simulated data.**"

ABOUT_PAPERS = (
    "This book repeats the analyses of two papers on DNA-methylation age clocks, one on arrays "
    "{cite:p}`skinner2025` and one on bisulfite reads {cite:p}`karetnikov2024`, and then tests "
    "their claims on public data. Whatever rests on simulated data is labelled so."
)
ABOUT_PANELS = (
    "The arrays are two [extracts](guide/data.md) of the first paper's data, far smaller than what "
    "its authors had: an *age panel* for arthritis, and a *clock panel* that spans four diseases."
)
ABOUT_OWN_DATA = (
    "This report asks what DNA-methylation age clocks can tell about this study's samples."
)
ABOUT_QUESTIONS = (
    "These chapters apply the methods of {cite:t}`skinner2025` and {cite:t}`karetnikov2024`."
)
HOW_TO_READ = (
    "Cohen's d is the gap between patients and controls, in standard deviations. "
    "New to clocks? Start with the [primer](primer.md). "
    "To run the book on other samples, see the [manual](guide/start.md)."
)
ABOUT_RESULTS = (
    "A report has all of these files in its `results/` folder. "
    "Those with a link travel with the book; the others may hold people's rows, or are large."
)


def write_front_page(
    folder: Path, study: Study, outcomes: Sequence[Outcome], pages: Mapping[str, NotebookNode]
) -> None:
    """Write ``index.md``. It opens with the last chapter that has cells tagged ``front``."""
    built = [outcome for outcome in outcomes if not outcome.left_out]
    leads = [each for each in built if notebook.tagged(pages[each.stem], "front")]
    lead = max(leads, key=lambda each: (not each.is_users_own, each.chapter.number), default=None)
    blocks = [f"# {literal(study.title)}"]
    if study.simulated:
        blocks.append(f"{SIMULATED} These findings say nothing about real people.")
    blocks += [ABOUT_PAPERS if study.is_about_papers else ABOUT_OWN_DATA, HOW_TO_READ]
    if lead:
        page = pages[lead.stem]
        blocks += [
            f"## {notebook.question(page)}",
            *_takeaway(page, study),
            *_front(folder, lead, page),
        ]
        page_file = f"chapters/{file_safe(lead.stem)}.ipynb"
        blocks.append(f"[Chapter {lead.chapter.number}]({page_file}) has the details.")
    if others := [outcome for outcome in built if outcome is not lead]:
        blocks += [
            "## Chapter by chapter",
            ABOUT_PANELS if study.builtin == "papers" else ABOUT_QUESTIONS,
        ]
    for part, heading in SECTIONS.items():
        if own := [outcome for outcome in others if outcome.chapter.part == part]:
            blocks.append(f"### {heading}")
        for outcome in own:
            link = f"**[{_title(outcome)}](chapters/{file_safe(outcome.stem)}.ipynb)**"
            blocks += [link, *_takeaway(pages[outcome.stem], study)]
    blocks += _left_out([outcome for outcome in outcomes if outcome.left_out])
    (folder / "index.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def write_results_page(folder: Path, built: Sequence[Outcome], names: Names) -> None:
    """Write ``results.md``, with a link for each file that the book holds."""
    blocks = ["# Result files", ABOUT_RESULTS]
    for outcome in built:
        lines = [
            f"- [{literal(name)}](results/{name})"
            if (folder / "results" / name).exists()
            else f"- {literal(name)}"
            for name in names.get(outcome.stem, {}).values()
        ]
        blocks += [f"## {_title(outcome)}", "\n".join(lines)] if lines else []
    (folder / "results.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _title(outcome: Outcome) -> str:
    question = notebook.question(outcome.notebook) or literal(outcome.stem)
    part = f" ({literal(outcome.part)})" if outcome.part else ""
    return f"{outcome.chapter.number}\\. {question}{part}"


def _takeaway(page: NotebookNode, study: Study) -> Iterator[str]:
    for output in notebook.outputs(notebook.tagged(page, "takeaway")):
        if text := output.get("data", {}).get("text/markdown"):
            is_simulated = output.metadata.get("clockbook", {}).get("simulated")
            yield f"*Simulated data.* {text}" if is_simulated and not study.simulated else text
    if page.metadata["clockbook"].get("edited"):
        yield "*This chapter was edited.*"


def _front(folder: Path, outcome: Outcome, page: NotebookNode) -> Iterator[str]:
    """Copy the text and figures of the cells tagged ``front``."""
    for place, output in enumerate(notebook.outputs(notebook.tagged(page, "front"))):
        data = output.get("data", {})
        if "image/png" in data:
            is_first = not (folder / "chapters/front.png").exists()
            name = "chapters/front.png" if is_first else f"chapters/front_{place}.png"
            (folder / name).write_bytes(base64.b64decode(data["image/png"]))
            yield f"![{literal(output.metadata.get('clockbook', {}).get('alt', ''))}]({name})"
        elif text := data.get("text/markdown"):
            text = re.sub(r"^\*\*(Figure|Table) ", rf"\g<0>{outcome.chapter.number}.", text)
            text = re.sub(r"\]\((?=\d\d\\?_)", "](chapters/", text)
            yield text.replace("](../results/", "](results/")


def _left_out(outcomes: Sequence[Outcome]) -> list[str]:
    """List absent chapters, those with the same reason together."""
    by_reason: dict[str, list[str]] = {}
    for outcome in outcomes:
        by_reason.setdefault(outcome.left_out, []).append(f"**{_title(outcome)}**")
    blocks = [
        text for why, titles in by_reason.items() for text in ("<br>".join(titles), literal(why))
    ]
    return ["## Chapters left out", *blocks] if blocks else []
