"""Mend links to chapters that a book has in several parts, or not at all."""

import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from clockbook.report.theme.chapters import current_run
from clockbook.report.theme.toc import runs_of

_CHAPTER = re.compile(r"((?:.*/)?\d\d_\w+)\.ipynb(#.*)?")


def _mend_links(app: Sphinx, tree: nodes.document) -> None:
    """Lead to a chapter's first part. With nowhere to lead, a link becomes its text."""
    run, folder = current_run(app), Path(app.env.doc2path(app.env.docname)).parent
    for link in list(tree.findall(addnodes.pending_xref)):
        if link["reftype"] != "myst" or link["refdomain"]:  # MyST has found its file.
            continue
        chapter = _CHAPTER.fullmatch(link["reftarget"])
        if chapter and (runs := runs_of(folder / chapter[1])):
            page = app.env.path2doc(str(runs[0].resolve()))
            link.attributes.update(refdomain="doc", reftarget=page, reftargetid=None)
        elif chapter or (run and run.edited):  # Users link to files of their own.
            link.parent.replace(link, nodes.inline("", "", *link.children[0].children))


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _mend_links)
