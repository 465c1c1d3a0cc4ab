"""The whole demo, built from the files of `clockbook simulate`, and the manual's examples on it."""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pandas as pd
import pytest

from clockbook.cli import main
from clockbook.report.contents import shipped_chapters
from clockbook.report.kernel import ONE_THREAD
from clockbook.report.notebook import with_parameters
from clockbook.report.template import TEMPLATE

EXAMPLE = re.compile(r"^```(bash|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MANUAL = [p for p in sorted(TEMPLATE.glob("book/guide/*.md")) if EXAMPLE.search(p.read_text())]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    assert main(["simulate", "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def report(template, build):
    result = build(template / "study.yml", "--out", template / "report")
    assert result.returncode == 0, result.stderr
    return template / "report"


class Addresses(HTMLParser):
    """Collects what a page links to, and what it loads."""

    def __init__(self, page):
        super().__init__()
        self.links, self.loads = [], []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        found = [urlparse(value) for name, value in attrs if name in ("href", "src")]
        (self.links if tag == "a" else self.loads).extend(found)


def test_every_chapter_runs_without_a_warning(report):
    chapters = json.loads((report / "run.json").read_text())["chapters"]
    assert set(chapters) == {each.name for each in shipped_chapters() if each.needs != "papers"}
    assert {name: run for name, run in chapters.items() if run.get("printed") != []} == {}


def test_every_page_is_labelled_as_simulated_and_names_no_sample(report, template):
    ids = [pd.read_csv(template / name)["sample"] for name in ("samples.csv", "reads/blood.csv")]
    names = re.compile("|".join(map(re.escape, pd.concat(ids))).encode())
    for path in report.glob("html/chapters/*.html"):
        assert "Simulated data." in path.read_text(encoding="utf-8"), path.name
    # The manual's examples name a demo file, and the search index holds the manual's words.
    examples = {name for page in MANUAL for name in names.findall(page.read_bytes())}
    for path in report.glob("html/**/*.*"):
        has_manual = "guide" in path.parts or path.name == "searchindex.js"
        assert set(names.findall(path.read_bytes())) <= (examples if has_manual else set()), path


def test_nbval_gets_the_same_text_from_the_reports_notebooks(report, tmp_path):
    copies = report / "checked"
    copies.mkdir()
    for path in report.glob("notebooks/*"):
        stored = with_parameters(nbformat.read(path, 4), {"out": str(tmp_path / path.stem)})
        nbformat.write(stored, copies / path.name)
    options = ["--nbval", "--nbval-current-env", "-q", "-n", "2", "--dist", "loadfile"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=copies,
        env=os.environ | ONE_THREAD | {"IPYTHONDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("name", "columns", "key", "rows"),
    [
        (
            "residuals",
            "cohort n_control n_case ipr_low ipr_high control_mean shift cohens_d p",
            "clock",
            "horvath hannum phenoage causage damage adaptage dunedinpace",
        ),
        (
            "held_out",
            "cohort control_mae cohens_d within_batch_d cell_adjusted_d",
            "model",
            "rectified_mfss shift_ranked_mfss targeted",
        ),
        ("read_clocks", "cohort r2 mae", "model", "pdr mhl pm fdrp qfdrp window_250"),
    ],
)
def test_the_promised_tables_are_complete(report, name, columns, key, rows):
    table = pd.read_csv(report / "results" / f"{name}.csv")
    assert not table.duplicated([key, "cohort"]).any()
    assert table.set_index(key).loc[rows.split(), columns.split()].notna().all(axis=None)


def test_each_figure_is_saved_as_png_and_pdf(report):
    png, pdf = ({path.stem for path in report.glob(f"results/*.{kind}")} for kind in ("png", "pdf"))
    assert png == pdf != set()


def test_pages_load_nothing_from_the_network_and_hold_no_broken_link_or_path(report, template):
    for page in (report / "html").rglob("*.html"):
        if "_static" in page.parts:
            continue
        found = Addresses(page)
        assert not [address for address in found.loads if address.netloc], page.name
        local = {unquote(a.path) for a in found.links + found.loads if not a.scheme}
        assert [path for path in local if not (page.parent / path).exists()] == [], page.name
        text = page.read_text(encoding="utf-8")
        assert str(template) not in text
        assert not re.search(r"<mi>\\\w", text), "LaTeX that was not turned into MathML"


def test_an_unchanged_rerun_executes_nothing_and_keeps_the_results(report, template):
    before = {path.name: path.read_bytes() for path in report.glob("results/*")}
    assert main(["build", str(template), "--out", str(report)]) == 0
    chapters = json.loads((report / "run.json").read_text())["chapters"]
    assert not any(run["executed"] for run in chapters.values())
    assert {path.name: path.read_bytes() for path in report.glob("results/*")} == before


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_the_manuals_examples_run(page, report, template, monkeypatch):
    monkeypatch.chdir(template)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {}
    for language, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, variables)
        else:
            result = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert result.returncode == 0, result.stderr


def test_simulate_does_not_overwrite_a_users_file(tmp_path, capsys):
    (tmp_path / "samples.csv").write_text("mine")
    assert main(["simulate", "--out", str(tmp_path)]) == 1
    assert "samples.csv would be overwritten" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"samples.csv": "mine"}
