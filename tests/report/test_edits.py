"""What a build does with a user's edits and files, tried on a book of two tiny chapters."""

import json
import shutil

import nbformat
import pytest
import yaml
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from clockbook.cli import main
from clockbook.report import template
from clockbook.report.book import write_pages

PARAMETERS = 'study = "demo"\nout = ""\nword = "shipped"  # what to write'
WRITE = (
    "from pathlib import Path\nPath(out).mkdir(exist_ok=True)\n"
    "Path(out, '{}').write_text(word)\nprint(word)"
)


def chapter(*sources):
    cells = [new_markdown_cell("# A question?"), *map(new_code_cell, sources)]
    cells[1].metadata["tags"] = ["parameters"]
    return new_notebook(cells=cells, metadata={"clockbook": {"needs": "arrays"}})


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Build from --betas into r/. The pages are written, but not turned into HTML."""

    def render(*arguments):
        shutil.rmtree(tmp_path / "pages", ignore_errors=True)
        write_pages(tmp_path / "pages", *arguments)
        return tmp_path / "pages"

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("clockbook.report.build.render", render)
    monkeypatch.setattr(template, "NOTEBOOKS", tmp_path / "shipped")
    template.NOTEBOOKS.mkdir()
    for number, name in enumerate(["first", "second"], start=1):
        notebook = chapter(PARAMETERS, WRITE.format(f"{name}.txt"))
        nbformat.write(notebook, template.NOTEBOOKS / f"0{number}_{name}.ipynb")
    (tmp_path / "betas.csv").write_text("cpg,a,b\ncg00000029,0.4,0.5\ncg00000108,0.9,0.8\n")
    (tmp_path / "samples.csv").write_text("sample,age,Alter\na,30,31\nb,40,41\n")
    files = ["--betas", "betas.csv", "--samples", "samples.csv"]
    return lambda *options: main(["build", *files, "--out", "r", *options])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def runs(tmp_path):
    return json.loads((tmp_path / "r/run.json").read_text())["chapters"]


def test_an_edit_reaches_the_book_until_the_notebook_is_deleted(build, tmp_path):
    path, result = tmp_path / "r/notebooks/01_first.ipynb", tmp_path / "r/results/first.txt"
    assert build() == 0
    edit(path, "shipped", "mine")
    edited = path.read_bytes()
    assert build() == 0
    assert (result.read_text(), path.read_bytes()) == ("mine", edited)
    assert nbformat.read(tmp_path / "r/html/chapters" / path.name, 4).metadata.clockbook.edited
    assert not runs(tmp_path)["second"]["executed"]
    path.unlink()
    assert build() == 0
    assert result.read_text() == "shipped"
    assert len(list(path.parent.iterdir())) == 2


def test_running_and_saving_is_no_edit(build, tmp_path):
    assert build() == 0
    notebook = nbformat.read(path := tmp_path / "r/notebooks/01_first.ipynb", 4)
    notebook.cells[2].outputs = []
    notebook.cells.append(new_code_cell(""))
    nbformat.write(notebook, path)
    assert build() == 0
    assert runs(tmp_path)["first"] == {"executed": False, "printed": []}
    assert len(list(path.parent.iterdir())) == 2


def test_a_new_notebook_or_a_copy_becomes_a_chapter_with_its_own_files(build, tmp_path):
    assert build() == 0
    folder = tmp_path / "r/notebooks"
    (folder / "note.txt").write_text("beside the notebook")
    plain = new_notebook(cells=[new_code_cell("print(open('note.txt').read())")])
    nbformat.write(plain, folder / "my idea.ipynb")
    nbformat.write(new_notebook(cells=[new_code_cell("")]), folder / "Untitled.ipynb")
    edit(shutil.copy(folder / "01_first.ipynb", folder / "copy.ipynb"), "shipped", "copied")
    assert build() == 0
    assert list(runs(tmp_path)) == ["first", "second", "copy", "my idea"]
    assert "beside the notebook" in (tmp_path / "r/html/chapters/my_idea.ipynb").read_text()
    results = {path.name: path.read_text() for path in tmp_path.glob("r/results/*first.txt")}
    assert results == {"first.txt": "shipped", "copy_first.txt": "copied"}


def test_a_notebook_on_another_study_is_not_passed_off_as_this_one(build, tmp_path, capsys):
    assert build() == 0
    edit(tmp_path / "r/notebooks/01_first.ipynb", "../study.yml", "papers")
    assert build() == 1
    assert "this report is about '../study.yml'" in capsys.readouterr().err


def test_a_slip_in_an_edit_is_one_line_and_loses_nothing(build, tmp_path, capsys):
    assert build() == 0
    edit(tmp_path / "r/notebooks/01_first.ipynb", "print(word)", "print(wrod)")
    assert build() == 1
    assert "01_first.ipynb failed: NameError" in capsys.readouterr().err.splitlines()[-1]
    assert (tmp_path / "r/results/first.txt").read_text() == "shipped"


def test_repeating_the_command_keeps_the_edits_to_the_study(build, tmp_path, capsys):
    assert build("--column", "age=Alter") == 0
    assert "age from 'Alter'" in capsys.readouterr().err
    study = tmp_path / "r/study.yml"
    study.write_text(text := f"# Mine\n{study.read_text()}chapters: {{first: {{word: set}}}}\n")
    assert build("--column", "age=Alter") == 0
    assert (study.read_text(), (tmp_path / "r/results/first.txt").read_text()) == (text, "set")
    assert 'word = \\"set\\"' in (tmp_path / "r/notebooks/01_first.ipynb").read_text()
    assert build("--scale", "beta") == 0
    (entry,) = (stored := yaml.safe_load(study.read_text()))["arrays"]
    assert (entry["columns"], entry["scale"]) == ({"age": "Alter"}, "beta")
    assert (entry["betas"], stored["chapters"]) == ("../betas.csv", {"first": {"word": "set"}})


def test_only_keeps_the_other_chapters_when_the_cache_is_gone(build, tmp_path, monkeypatch):
    assert build() == 0
    monkeypatch.setenv("CLOCKBOOK_CACHE", str(tmp_path / "new cache"))
    monkeypatch.setattr("tempfile.tempdir", str(long := tmp_path / ("t" * 96)))
    long.mkdir()
    assert build("--only", "1") == 0
    assert (tmp_path / "r/results/second.txt").exists()


def test_a_sheet_saved_during_a_build_is_noticed(build, tmp_path, capsys):
    save = f"open({str(tmp_path / 'samples.csv')!r}, 'a').write('c,50,51\\n')"
    nbformat.write(chapter(PARAMETERS, save), template.NOTEBOOKS / "01_first.ipynb")
    assert build("--only", "1") == 1
    assert "samples.csv changed while it was in use" in capsys.readouterr().err
    assert not (tmp_path / "r").exists()


def test_a_report_of_the_first_release_is_upgraded_and_its_edits_kept(build, tmp_path):
    old = chapter(PARAMETERS, "from clockbook.chapters import cohorts  # mine")
    (tmp_path / "r/notebooks").mkdir(parents=True)
    nbformat.write(old, tmp_path / "r/notebooks/01_first.ipynb")
    assert build() == 0
    assert "# mine" in (tmp_path / "r/notebooks/01_first.yours-1.ipynb").read_text()
    assert build() == 0
    assert list(runs(tmp_path)) == ["first", "second"]


def test_each_panel_gets_a_page_and_the_last_chapter_their_stacked_tables(build, tmp_path):
    table = WRITE.format("t.csv").replace("(word)", "('panel\\n' + panel)")
    nbformat.write(
        chapter(f'{PARAMETERS}\npanel = ""', table), template.NOTEBOOKS / "01_first.ipynb"
    )
    last = "word = open(results + '/t.csv').read()\n" + WRITE.format("all.txt")
    nbformat.write(
        chapter(f'{PARAMETERS}\nresults = ""', last), template.NOTEBOOKS / "02_second.ipynb"
    )
    files = {"betas": "betas.csv", "samples": "samples.csv", "columns": {"age": "age"}}
    arrays = [{"name": panel, "panel": panel, **files} for panel in ("x", "y z")]
    (tmp_path / "two.yml").write_text(yaml.safe_dump({"arrays": arrays}))
    assert main(["build", "two.yml", "--out", "r"]) == 0
    names = sorted(path.stem for path in tmp_path.glob("r/notebooks/*"))
    assert names == ["01_first", "01_first_y_z", "02_second"]
    assert (tmp_path / "r/results/all.txt").read_text().split("\n") == ["panel", "x", "y z", ""]


def test_repeating_the_command_keeps_an_edit_to_what_it_sets(build, tmp_path, capsys):
    assert build("--column", "age=Alter") == 0
    edit(study := tmp_path / "r/study.yml", "age: Alter", "age: age")
    edited = study.read_text()
    capsys.readouterr()
    assert build("--column", "age=Alter") == 0
    assert study.read_text() == edited
    assert "Columns: sample, age." in capsys.readouterr().err


def test_tagging_a_cell_is_an_edit(build, tmp_path):
    assert build("--only", "1") == 0
    notebook = nbformat.read(path := tmp_path / "r/notebooks/01_first.ipynb", 4)
    notebook.cells[2].metadata["tags"] = ["people"]
    nbformat.write(notebook, path)
    assert build("--only", "1") == 0
    assert runs(tmp_path)["first"]["edited"]
    assert nbformat.read(path, 4).cells[2].metadata.tags == ["people"]


def test_an_edit_uses_the_same_cache_and_its_input_error_names_the_cell(
    build, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("CLOCKBOOK_CACHE", "cache")
    code = "from clockbook import cache, errors\nraise errors.InputError(cache.cache_folder())"
    (tmp_path / "r/notebooks").mkdir(parents=True)
    mine = chapter(PARAMETERS.replace("demo", "../study.yml"), code)
    nbformat.write(mine, tmp_path / "r/notebooks/mine.ipynb")
    assert build("--only", "mine") == 1
    line = capsys.readouterr().err.splitlines()[-1]
    assert f"mine.ipynb: {tmp_path / 'cache'} " in line
    assert "cell that starts 'from clockbook import" in line


def test_two_clocks_of_one_name_are_not_stacked(build, tmp_path):
    for name in ("01_first", "02_second"):
        write = WRITE.format("clock.csv").replace("(word)", f"('# name: {name}')")
        nbformat.write(chapter(PARAMETERS, write), template.NOTEBOOKS / f"{name}.ipynb")
    assert build() == 0
    assert {path.name: path.read_text() for path in tmp_path.glob("r/results/*")} == {
        "clock.csv": "# name: 01_first",
        "02_second_clock.csv": "# name: 02_second",
    }


def test_the_front_page_labels_each_finding_of_a_simulated_chapter(build, tmp_path):
    start = "import clockbook as cb\npage = cb.report.Page('first', cb.open_study(study))"
    first = chapter(PARAMETERS, start, "page.simulated = True\npage.say('One.')\npage.say('Two.')")
    first.cells[-1].metadata["tags"] = ["takeaway"]
    nbformat.write(first, template.NOTEBOOKS / "01_first.ipynb")
    assert build("--only", "1") == 0
    front = (tmp_path / "r/html/index.md").read_text()
    assert "*Simulated data.* One.\n\n*Simulated data.* Two." in front
