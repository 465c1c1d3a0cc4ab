"""How executed notebooks become pages. One small book is built, with the real settings."""

import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
import yaml
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from clockbook.cache import PACKAGE
from clockbook.datasets.catalogue import list_clocks
from clockbook.report.contents import shipped_chapters
from clockbook.report.escaping import literal
from clockbook.report.parameters import SET_BY_BUILD, list_parameters
from clockbook.report.template import TEMPLATE
from clockbook.report.theme.clock_table import MARKER as CLOCKS_MARKER
from clockbook.report.theme.docstrings import to_html
from clockbook.report.theme.frames import as_markdown

TYPED = '<img src=x onerror="f()"> $5 & $6 *a* {term}`b` [c](d) a|b &amp; :::'
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
NAMESPACES = {
    stub.parent.name: ".".join(stub.parent.relative_to(PACKAGE.parent).parts)
    for stub in PACKAGE.rglob("__init__.pyi")
}
BUILD = """
import sys
from jupyter_book.cli.main import main
main(["build", "-W", "--keep-going", "-q", "."], standalone_mode=False)
slow = {"numba", "sklearn", "matplotlib", "pandas"} & set(sys.modules)
assert not slow, slow
"""


def shown(data, **notes):
    return new_output("display_data", data=data, metadata={"clockbook": notes})


def said(text, kind="text", simulated=False):
    return shown({"text/markdown": text}, kind=kind, simulated=simulated)


def code(source, *outputs, tags=""):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": tags.split()})


def audit():
    frame = pd.DataFrame({"mean": [-1.5, None]}, pd.Index([TYPED, "control"], name="group"))
    cells = [
        new_markdown_cell("# Do clocks differ?\n\nA residual is a gap."),
        code('study = "demo"  # which\nout = ""\nfdr = 0.05  # rate', tags="parameters"),
        code(
            'study = "/secret/study.yml"\nout = "/secret/out"\nfdr = 0.01',
            tags="injected-parameters",
        ),
        code(
            "frame  # a visible comment",
            new_output("stream", name="stderr", text="/secret/code.py: a warning"),
            shown({"text/html": frame._repr_html_(), "text/plain": repr(frame)}),
        ),
        code("secret_rows", shown({"text/plain": "secret_donor"}), tags="people"),
        new_markdown_cell(
            "## Compare\n\nThe `batch` of residuals, on Windows, by batch and batch. See "
            "[parts](08_held_out.ipynb), [absent](05_mfss.ipynb) and [below](#limits).\n\n"
            r"$$ a = 1 \qquad b = {2 \qquad 3} $$"
            "\n\n### Closely\n\n## Limits"
        ),
        code(
            "draw()",
            shown({"image/png": PNG, "text/plain": "<figure>"}, figure="a", alt=TYPED),
            said("**Figure 1.** One. [PDF](../results/a.pdf)", "caption"),
            shown({"image/png": PNG, "text/plain": "<figure>"}, figure="b", alt="Second"),
            said("**Table 1.** Two. [CSV](../results/a.csv)", "caption"),
            said(
                f"| Clock | d |\n| :-- | --: |\n| Zebrafish | 1 |\n| {literal(TYPED)} | 2 |",
                "table",
            ),
            tags="hide-input",
        ),
        code("conclude()", said(literal(TYPED), simulated=True), said("So."), tags="takeaway"),
    ]
    return new_notebook(cells=cells, metadata={"papermill": {"output_path": "/secret/04.ipynb"}})


def held_out(part):
    cells = [
        new_markdown_cell("# Held out?"),
        code("1", said("**Table 1.** One.", "caption"), said("Yes."), tags="takeaway"),
    ]
    return new_notebook(cells=cells, metadata={"clockbook": {"part": part}})


def own():
    cells = [
        code("!ls $HOME ?", shown({"application/x-unknown": "?"}), shown({"text/plain": "42"})),
        new_markdown_cell(f"### Deep\n\n[my data](../mine.csv)\n\n# {literal(TYPED)}"),
    ]
    return new_notebook(cells=cells, metadata={"clockbook": {"number": 20, "edited": True}})


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    root = tmp_path_factory.mktemp("theme")
    book = root / "book"
    shutil.copytree(TEMPLATE / "book" / "api", book / "api")
    shutil.copy(TEMPLATE / "_config.yml", root)
    for name in ("glossary.md", "bibliography.md", "references.bib"):
        shutil.copy(TEMPLATE / "book" / name, book)
    files = {
        "index.md": f"# {literal(TYPED)}",
        "guide/parameters.md": (TEMPLATE / "book/guide/parameters.md").read_text("utf-8"),
        "guide/catalogue.md": f"# Clocks\n\n{CLOCKS_MARKER}\n",
        **{f"guide/{name}.md": f"# {name}" for name in ("commands", "python", "study")},
        "results/a.csv": "d\n1\n",
        "results/a.pdf": "%PDF",
        "chapters/04_residuals.ipynb": nbformat.writes(audit()),
        "chapters/08_held_out_a.ipynb": nbformat.writes(held_out("age panel")),
        "chapters/08_held_out_b.ipynb": nbformat.writes(held_out(TYPED)),
        "chapters/my_idea.ipynb": nbformat.writes(own()),
    }
    for name, text in files.items():
        (book / name).parent.mkdir(exist_ok=True)
        (book / name).write_text(text, encoding="utf-8")
    contents = yaml.safe_load((TEMPLATE / "_toc.yml").read_bytes())
    for part in contents["parts"]:
        part["chapters"] = [
            entry
            for entry in part["chapters"]
            if re.search("chapters|results", entry["file"])
            or (root / f"{entry['file']}.md").exists()
        ]
    contents["parts"][0]["chapters"].append({"file": "book/chapters/my_idea"})
    (root / "_toc.yml").write_text(yaml.safe_dump(contents))
    result = subprocess.run([sys.executable, "-c", BUILD], cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return root / "_build" / "html"


def read(html, page):
    return BeautifulSoup((html / "book" / f"{page}.html").read_bytes(), "html.parser")


def texts(parent, selector):
    return [found.text.strip().removesuffix("#") for found in parent.select(selector)]


@pytest.fixture(scope="module")
def chapter(html):
    return read(html, "chapters/04_residuals").article


@pytest.fixture(scope="module")
def index(html):
    script = (html / "searchindex.js").read_text("utf-8")
    return json.loads(script.removeprefix("Search.setIndex(").removesuffix(")"))


def test_the_takeaway_is_under_the_title_and_its_code_at_the_end(html, chapter):
    assert texts(chapter, "h1 + .clockbook-answer p") == ["Simulated data.", TYPED, "So."]
    assert chapter.text.count("So.") == 1
    assert texts(chapter.select(".cell")[-1], "details pre") == ["conclude()"]
    assert texts(read(html, "chapters/08_held_out_a"), ".clockbook-answer") == ["Yes."]


def test_analysis_is_shown_and_the_rest_folded(chapter):
    assert texts(chapter, ".cell > .cell_input") == ["frame  # a visible comment"]
    assert texts(chapter, "details pre")[:2] == [
        'study = "../study.yml"  # which\nout = ""\nfdr = 0.01  # rate',
        "draw()",
    ]


def test_people_and_paths_are_in_no_file(html):
    files = [path for path in html.rglob("*") if path.is_file() and "_static" not in path.parts]
    secret = re.compile(rb"secret|" + re.escape(str(html.parents[1]).encode()))
    assert [path.name for path in files if secret.search(path.read_bytes())] == []


def test_downloads_are_inside_the_folder(html, chapter):
    notebook, pdf, table = (
        (html / "book/chapters" / link["href"]).resolve() for link in chapter.select("a[download]")
    )
    assert all(path.is_relative_to(html) for path in (notebook, pdf, table))
    assert (pdf.read_text(), table.read_text()) == ("%PDF", "d\n1\n")
    download = nbformat.read(notebook, 4)
    nbformat.validate(download)
    assert len(download.cells) == len(audit().cells) - 2
    assert download.cells[-1].outputs == audit().cells[-1].outputs


def test_headings_and_captions_carry_the_chapters_number(chapter):
    expected = ["4. Do clocks differ?", "4.1 Compare", "4.1.1 Closely", "4.2 Limits"]
    assert texts(chapter, "h1, h2, h3") == expected
    assert texts(chapter, ".clockbook-caption strong") == ["Figure 4.1.", "Table 4.1."]


def test_captions_tell_the_runs_of_a_chapter_apart(html):
    for page, part in {"a": "age panel", "b": TYPED}.items():
        labels = texts(read(html, f"chapters/08_held_out_{page}"), ".clockbook-caption strong")
        assert labels == [f"Table 8.1 ({part})."]


def test_each_figure_has_its_own_alt_text(chapter):
    assert [image["alt"] for image in chapter.select("img")] == [TYPED, "Second"]


def test_a_bare_frame_is_a_table_like_the_others(chapter):
    frame, table = chapter.select("table")
    assert frame["class"] == table["class"]
    assert texts(frame, "th, td") == ["group", "mean", TYPED, "−1.5", "control", "–"]
    assert texts(table, "td") == ["Zebrafish", "1", TYPED, "2"]


def test_merged_cells_of_a_frame_are_repeated():
    rows = pd.MultiIndex.from_product([["a"], ["x", "y"]], names=["cohort", "group"])
    frame = pd.DataFrame(
        [[1, 2], [3, 4]], rows, pd.MultiIndex.from_product([["age"], ["lo", "hi"]])
    )
    page = MarkdownIt("gfm-like", {"linkify": False}).render(as_markdown(frame._repr_html_()))
    assert [texts(row, "th, td") for row in BeautifulSoup(page, "html.parser").select("tr")] == [
        ["cohort", "group", "age lo", "age hi"],
        ["a", "x", "1", "2"],
        ["a", "y", "3", "4"],
    ]


def test_a_page_names_its_part_and_says_when_it_is_edited(html, chapter):
    part = read(html, "chapters/08_held_out_b")
    assert texts(part.article, "h1") == [f"8. Held out? ({TYPED})"]
    assert texts(read(html, "chapters/my_idea"), ".clockbook-notice strong") == ["Edited."]
    assert not chapter.select(".clockbook-notice")


def test_the_contents_list_the_pages_that_exist(html):
    assert texts(read(html, "index"), ".bd-docs-nav li a")[:5] == [
        "20. My idea",
        "4. Residuals",
        "8. Held-out people (age panel)",
        f"8. Held-out people ({TYPED})",
        "Glossary",
    ]


def test_a_link_leads_to_a_chapters_first_part_or_becomes_text(chapter):
    links = {link.text: link["href"] for link in chapter.select("a")}
    assert (links["parts"], links["below"]) == ("08_held_out_a.html", "#limits")
    assert "absent" in chapter.text and "absent" not in links


def test_a_users_rough_notebook_is_a_chapter(html):
    page = read(html, "chapters/my_idea").article
    assert texts(page, "h1, h2") == ["20. My idea", "20.1 Deep", f"20.2 {TYPED}"]
    assert texts(page, ".cell_output pre") == ["42"]


def test_a_title_is_text_wherever_it_is_shown(html, index):
    for path in html.rglob("*.html"):
        assert not BeautifulSoup(path.read_bytes(), "html.parser").select("[onerror]"), path.name
    assert texts(read(html, "index"), "h1") == [TYPED, TYPED]  # The first is for print.
    # Search inserts these as HTML.
    for titles in (index["titles"], index["alltitles"]):
        parsed = [BeautifulSoup(title, "html.parser") for title in titles]
        assert not any(title.img for title in parsed)
        assert TYPED in [title.text for title in parsed]


def test_search_knows_each_cell_of_a_table(index):
    assert index["docnames"][index["terms"]["zebrafish"]] == "book/chapters/04_residuals"


def test_the_first_use_of_a_term_in_prose_links_to_the_glossary(chapter):
    assert [(link.text, link["href"]) for link in chapter.select("a.clockbook-term")] == [
        ("residual", "../glossary.html#term-Residual"),
        ("batch", "../glossary.html#term-Batch"),
    ]
    assert "The batch of residuals, on Windows, by batch and batch." in chapter.text


def test_formulas_on_one_line_can_be_stacked(chapter):
    assert texts(chapter, "div.math math") == ["a=1", "b=23"]


def test_the_bibliography_lists_every_reference(html):
    entries = re.findall(r"^@", (TEMPLATE / "book/references.bib").read_text("utf-8"), re.MULTILINE)
    assert len(read(html, "bibliography").select(".citation")) == len(entries)


def test_the_manual_lists_every_clock(html):
    assert CLOCKS_MARKER in (TEMPLATE / "book/guide/catalogue.md").read_text("utf-8")
    rows = [texts(row, "td") for row in read(html, "guide/catalogue").select("tbody tr")]
    assert [row[0] for row in rows] == list_clocks().index.tolist()
    assert rows[1][1:5] == ["Hannum (Hannum et al. 2013, Molecular Cell)", "blood", "years", "71"]
    assert rows[1][5:8] == ["91.0%", "89.9%", "93.1%"]


def test_the_manual_lists_every_parameter_as_the_study_file_would_set_it(html):
    listed = {
        (texts(section, "h2")[0], name): (yaml.safe_load(default), meaning)
        for section in read(html, "guide/parameters").select("section section")
        for name, default, meaning in (texts(row, "td") for row in section.select("tbody tr"))
    }
    assert listed == {
        (chapter.name, parameter.name): (parameter.default, parameter.meaning)
        for chapter in shipped_chapters()
        for parameter in list_parameters(chapter.path)
        if parameter.name not in SET_BY_BUILD
    }


@pytest.mark.parametrize("page", NAMESPACES)
def test_the_reference_has_every_public_name_with_its_arguments(html, page):
    namespace, article = (
        importlib.import_module(NAMESPACES[page]),
        read(html, f"api/{page}").article,
    )
    public = {name: getattr(namespace, name) for name in namespace.__all__}
    public = {name: value for name, value in public.items() if not inspect.ismodule(value)}
    assert sorted(texts(article, "h2")) == sorted(public)
    for name, value in public.items():
        if inspect.isfunction(value):
            signature = article.find(id=name).pre.text
            places = [
                re.search(rf"[(* ]{a}[:,)]", signature) for a in inspect.signature(value).parameters
            ]
            assert all(places), signature


def test_every_page_of_the_manual_is_in_the_contents():
    parts = yaml.safe_load((TEMPLATE / "_toc.yml").read_bytes())["parts"]
    listed = {entry["file"] for part in parts for entry in part["chapters"]}
    pages = {f"book/{path.parent.name}/{path.stem}" for path in TEMPLATE.glob("book/*/*.md")}
    assert pages == {file for file in listed if re.match("book/(guide|api)/", file)}


def test_a_docstring_is_read_leniently():
    docstring = """Take `x` or ``y``, |d| <b> and *args, as :func:`other` does for weights_.

    Parameters
    ----------
    x, y : int
        Two
        lines.
    z

    Returns
    -------
    A table.

    Examples
    --------
    >>> f(1)
    2
    """
    page = BeautifulSoup(to_html(inspect.cleandoc(docstring)), "html.parser")
    assert page.p.text == "Take x or y, |d| <b> and *args, as other does for weights_."
    assert texts(page.p, "code") == ["x", "y", "other"]
    assert texts(page, "dt, dd") == ["x, y : int", "Two\nlines.", "z", ""]
    assert texts(page, ".rubric + p, pre") == ["A table.", ">>> f(1)\n2"]
