"""Builds on a user's own small cohort, through the command line."""

import html
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import psutil
import pytest
import yaml

from clockbook.cli import main
from clockbook.clocks.published import published_clock
from clockbook.report.kernel import LAUNCHER

TITLE = '<script>alert(1)</script> *a* $x$ {{ title }} `b` "q" -- {cite}`z` www.example.org'
GROUP = "=<b>RA</b> $\\frac{$"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Forty people on Hannum's CpGs. Patients look exactly five years older than controls."""
    folder, clock = tmp_path_factory.mktemp("my {cohort} $HOME"), published_clock("hannum")
    rng = np.random.default_rng(0)
    ids, case = [f"person{number:03}" for number in range(40)], np.arange(40) % 2
    betas = (clock.means.to_numpy() + rng.normal(0, 0.03, (40, 71))).clip(0, 1).round(4)
    age = betas @ clock.weights.to_numpy() - 5 * case - np.repeat(rng.normal(0, 2, 20), 2)
    pd.DataFrame(betas.T, clock.cpgs, ids).to_csv(folder / "betas.csv")
    sheet = pd.DataFrame({"sample": ids, "age": age, "group": np.where(case, GROUP, "control")})
    sheet.to_csv(folder / "samples.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def report(cohort, build):
    """A report from --betas, retitled in the study file that it wrote, and built again."""
    out, only = cohort / "my report", ["--only", "cohorts", "4", "--only", "mfss"]
    files = ["--betas", cohort / "betas.csv", "--samples", cohort / "samples.csv"]
    first = build(*files, "--out", out, *only)
    assert (first.returncode, first.stdout) == (0, f"{out / 'html/index.html'}\n"), first.stderr

    study = yaml.safe_load((out / "study.yml").read_text())
    study |= {"title": TITLE, "chapters": {"cohorts": {"n_draws": 20}}}
    (out / "study.yml").write_text(yaml.safe_dump(study))
    second = build(out / "study.yml", "--out", out, *only)
    assert second.returncode == 0, second.stderr
    return out


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_planted_shift_is_reported(report):
    residuals = pd.read_csv(report / "results/residuals.csv").set_index(["clock", "cohort"])
    assert residuals.loc[("hannum", "all"), "shift"] == pytest.approx(5, abs=1e-3)


def test_each_samples_score_is_saved(report):
    scores = pd.read_csv(report / "results/sample_scores.csv", dtype={"sample": str})
    gap = (scores["hannum"] - scores["age"]).groupby(scores["case"]).mean()
    assert scores["sample"].iloc[0] == "person000"
    assert gap[True] - gap[False] == pytest.approx(5, abs=1e-3)


def test_only_the_chapter_whose_parameter_changed_ran_again(report):
    run = json.loads((report / "run.json").read_text())
    assert run["chapters"]["cohorts"] == {"executed": True, "printed": []}
    assert run["chapters"]["residuals"] == {"executed": False, "printed": []}
    assert run["parameters"]["cohorts"]["n_draws"] == 20
    assert len(run["inputs"]) == 2


def test_the_front_page_says_what_absent_chapters_need(report):
    page = (report / "html/index.html").read_text()
    reason = json.loads((report / "run.json").read_text())["chapters"]["mfss"]["left_out"]
    assert reason in html.unescape(page)
    assert "needs sequencing data" in page


def test_users_text_is_shown_as_typed(report):
    pages = {path.stem: path.read_text() for path in (report / "html").rglob("*.html")}
    assert TITLE in html.unescape(pages["index"].partition("<h1>")[2].partition("<")[0])
    assert GROUP in html.unescape(pages["01_cohorts"])
    assert not any("<script>alert" in page or "<b>RA" in page for page in pages.values())


def test_no_sample_is_named_in_the_book(report):
    for path in filter(Path.is_file, (report / "html").rglob("*")):
        assert b"person0" not in path.read_bytes(), path


def test_a_reports_notebook_repeats_its_run_after_moving_with_its_data(report, tmp_path):
    def text(path):
        outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
        return [output.data.get("text/markdown") or output.data["text/plain"] for output in outputs]

    moved = shutil.copytree(report.parent, tmp_path / "moved") / report.name / "notebooks"
    assert str(report.parent) not in (moved.parent / "study.yml").read_text()
    stored = moved / "01_cohorts.ipynb"
    assert str(report.parent) not in stored.read_text()
    papermill.execute_notebook(stored, tmp_path / "again.ipynb", cwd=moved, progress_bar=False)
    assert text(tmp_path / "again.ipynb") == text(stored)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("study.yml", "n_draws", "n_draw", "Did you mean 'n_draws'"),
        ("study.yml", "cohorts:", "cohort:", "Did you mean 'cohorts'"),
        ("study.yml", "betas.csv", "gone.csv", "gone.csv"),
        ("samples.csv", "person001,", "person000,", "samples.csv"),
        ("samples.csv", "\nperson", "\nother", "samples.csv"),
        ("samples.csv", "person001,", "person001,old", "samples.csv"),
        ("betas.csv", ",0.5", ",7.5", "betas.csv"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_report_whole(
    report, cohort, tmp_path, capsys, name, old, new, message
):
    texts = {file: (cohort / file).read_text() for file in ("betas.csv", "samples.csv")}
    texts["study.yml"] = (
        "arrays: [{name: a, betas: betas.csv, samples: samples.csv}]\n"
        "chapters: {cohorts: {n_draws: 20}}"
    )
    for file, text in (texts | {name: texts[name].replace(old, new)}).items():
        (tmp_path / file).write_text(text)
    before = files_in(report)
    assert main(["build", str(tmp_path / "study.yml"), "--out", str(report)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert files_in(report) == before


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_build_leaves_no_kernel_and_no_damage(report, command, stop, code):
    before = files_in(report)
    process = psutil.Popen(
        command(report / "study.yml", "--out", report),
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would otherwise pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (kernels := [c for c in process.children() if LAUNCHER in c.cmdline()]):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(stop)
    errors = process.communicate(timeout=60)[1]  # A kernel holds this pipe for as long as it lives.
    assert process.returncode == code
    assert "Traceback" not in errors and "kernel" not in errors.lower()
    _, alive = psutil.wait_procs(kernels, timeout=5)
    assert all(kernel.status() == psutil.STATUS_ZOMBIE for kernel in alive)
    assert files_in(report) == before
