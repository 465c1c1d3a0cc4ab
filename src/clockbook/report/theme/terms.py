"""Link the first use of each glossary term in a page's prose to the glossary."""

import re
from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

_NOT_PROSE = (
    nodes.citation,
    nodes.FixedTextElement,
    nodes.Invisible,
    nodes.literal,
    nodes.math,
    nodes.reference,
    nodes.strong,  # Labels, and the names of users' groups.
    nodes.table,
    nodes.title,
)


def _pattern(term: str) -> str:
    """Match plurals too. A plain word is capitalised only to start a sentence: not "on Windows"."""
    if not re.fullmatch(r"[A-Z][a-z -]+", term):
        return f"{re.escape(term)}s?"
    first = rf"(?:{term[0].lower()}|(?<![\w,] ){term[0]})"
    return f"{first}{re.escape(term[1:])}(?:e?s)?"


def _prose(node: nodes.Element) -> Iterator[nodes.Text]:
    for child in node.children:
        if isinstance(child, nodes.Text):
            yield child
        elif isinstance(child, nodes.Element) and not isinstance(child, _NOT_PROSE):
            # In a caption, a panel is part of a figure.
            yield from () if "clockbook-caption" in child["classes"] else _prose(child)


def _link_terms(app: Sphinx, tree: nodes.document, page: str) -> None:
    objects = app.env.get_domain("std").get_objects()
    found = [(name, home, anchor) for name, _, kind, home, anchor, _ in objects if kind == "term"]
    terms = sorted((t for t in found if t[1] != page), key=lambda term: -len(term[0]))
    if not terms:
        return
    choices = "|".join(f"({_pattern(name)})" for name, _, _ in terms)
    pattern, linked = re.compile(rf"(?<![\w/-])(?:{choices})(?![\w-])"), set()
    for text in list(_prose(tree)):
        pieces: list[nodes.Node] = []
        end = 0
        for use in pattern.finditer(text):
            name, home, anchor = terms[(use.lastindex or 0) - 1]
            if name not in linked:
                linked.add(name)
                link = make_refnode(app.builder, page, home, anchor, nodes.Text(use[0]))
                link["classes"].append("clockbook-term")
                pieces += [nodes.Text(text[end : use.start()]), link]
                end = use.end()
        if pieces:
            # Texts compare by value, so `replace` could pick an equal one further up.
            place = next(i for i, child in enumerate(text.parent.children) if child is text)
            text.parent[place : place + 1] = [*pieces, nodes.Text(text[end:])]


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", _link_terms)
