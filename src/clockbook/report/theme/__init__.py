"""A Sphinx extension that turns executed notebooks into the book's pages.

All presentation happens here, when the book is rendered, so stored notebooks stay as they ran.
"""

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config

_JOBS = (
    "api",
    "chapters",
    "clock_table",
    "headings",
    "links",
    "maths",
    "parameter_tables",
    "terms",
    "toc",
)


def _add_static_files(app: Sphinx, config: Config) -> None:
    config.html_static_path = [*config.html_static_path, str(Path(__file__).parent / "static")]


def _drop_thebe(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """Remove the scripts for live code, which are unused and would fetch from a CDN."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def setup(app: Sphinx) -> dict[str, Any]:
    """Load each part of the theme, and keep the pages off the network."""
    for job in _JOBS:
        app.setup_extension(f"{__name__}.{job}")
    app.add_css_file("clockbook.css")
    app.add_js_file("clockbook.js", loading_method="defer")
    app.connect("config-inited", _add_static_files)
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {}
