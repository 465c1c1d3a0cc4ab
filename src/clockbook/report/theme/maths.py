"""Render maths as MathML, which browsers draw without MathJax."""

import re
from collections.abc import Iterator

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|[{}]")
_NESTING = {"{": 1, r"\left": 1, r"\begin": 1, "}": -1, r"\right": -1, r"\end": -1}


def _side_by_side(latex: str) -> Iterator[str]:
    """Split formulas that share a line, so that a narrow screen can stack them."""
    depth = start = 0
    for token in _TOKEN.finditer(latex):
        depth += _NESTING.get(token[0], 0)
        if token[0] == r"\qquad" and not depth:
            yield latex[start : token.start()]
            start = token.end()
    yield latex[start:]


def _inline(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def _block(writer: HTML5Translator, node: nodes.math_block) -> None:
    parts = (convert(p, display="block") for p in _side_by_side(node.astext()) if p.strip())
    writer.body.append(f'<div class="math">{"".join(parts)}</div>')
    raise nodes.SkipNode


def _drop_dollar_guards(app: Sphinx, tree: nodes.document) -> None:
    """Remove the spans that hide a typed $ from JupyterLab's MathJax; a title would show them."""
    for opening in [node for node in tree.findall(nodes.raw) if node.astext() == "<span>"]:
        siblings, place = opening.parent.children, opening.parent.index(opening)
        if [node.astext() for node in siblings[place + 1 : place + 3]] == ["$", "</span>"]:
            del siblings[place + 2], siblings[place]


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
    app.connect("doctree-read", _drop_dollar_guards, priority=300)
