"""A Sphinx extension that gives the book its look and keeps it off the network."""

import html
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.writers.html5 import HTML5Translator


def _inline_maths(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def _block_maths(writer: HTML5Translator, node: nodes.math_block) -> None:
    writer.body.append(f'<div class="math">{convert(node.astext(), display="block")}</div>')
    raise nodes.SkipNode


def _add_static_files(app: Sphinx, config: Config) -> None:
    config.html_static_path = [*config.html_static_path, str(Path(__file__).parent / "static")]


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Remove the scripts for live code, which are unused and would fetch from a CDN."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def _escape_title(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """The theme puts a page's title into its print heading as markup, and users write titles."""
    context["pagetitle"] = html.escape(context.get("pagetitle", ""))


def setup(app: Sphinx) -> dict[str, Any]:
    """Render maths as MathML, which browsers draw without MathJax, and add the book's files."""
    app.add_html_math_renderer("mathml", (_inline_maths, None), (_block_maths, None))
    app.add_css_file("clockbook.css")
    app.add_js_file("clockbook.js", loading_method="defer")
    app.connect("config-inited", _add_static_files)
    app.connect("html-page-context", _drop_thebe, priority=900)
    app.connect("html-page-context", _escape_title, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
