"""Number a chapter's headings, and keep every title text wherever it is shown."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

from clockbook.report.theme.chapters import current_run


def _number_chapter(app: Sphinx, tree: nodes.document) -> None:
    """This follows parsing, so that a heading's anchor does not depend on its number."""
    if not (run := current_run(app)):
        return
    chapter, *others = _sections(tree)
    # A second top-level heading would be listed in the sidebar as another chapter.
    for section in others:
        tree.remove(section)
        chapter.append(section)
    if run.part:
        chapter.children[0] += nodes.Text(f" ({run.part})")
    if run.number is not None:
        _prefix(chapter, f"{run.number}.")
        _number_sections(chapter, str(run.number))


def _number_sections(parent: nodes.Element, number: str) -> None:
    for place, section in enumerate(_sections(parent), start=1):
        _prefix(section, f"{number}.{place}")
        _number_sections(section, f"{number}.{place}")


def _sections(parent: nodes.Element) -> list[Any]:
    return [child for child in parent.children if isinstance(child, nodes.section)]


def _prefix(section: Any, number: str) -> None:
    section[0].insert(0, nodes.Text(f"{number} "))


def _escape_titles(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Users write titles, which the theme's templates and Sphinx's search insert as markup."""
    entities = HTML5Translator.special_characters
    for name in ("pagetitle", "root_title", "page_description"):
        context[name] = context.get(name, "").translate(entities)
    indexer = getattr(app.builder, "indexer", None)
    if indexer and page in indexer._all_titles:
        titles = indexer._all_titles[page]
        titles[:] = [(title.translate(entities), anchor) for title, anchor in titles]


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _number_chapter, priority=400)  # Sphinx collects titles at 500.
    app.connect("html-page-context", _escape_titles, priority=900)
