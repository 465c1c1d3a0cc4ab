"""Run a chapter in this process, on a small simulated study."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml

import clockbook as cb

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
NUMBER = re.compile(r"(?<![\w.])\d+\.\d+")


@dataclass
class Ran:
    """A chapter's variables, and its Markdown without escapes: the takeaway, and all the rest."""

    out: Path
    variables: dict = field(default_factory=dict)
    takeaway: str = ""
    body: str = ""

    def table(self, name):
        return pd.read_csv(self.out / f"{name}.csv")


@pytest.fixture
def run_chapter(tmp_path, monkeypatch):
    """Run a notebook with some parameters. Every run is held to the rules for takeaways."""
    monkeypatch.setattr("clockbook.plots.export.export", lambda *_: (b"", 1))  # Drawn, not saved.

    def run(name, **parameters):
        from matplotlib import pyplot

        ran, shown = Ran(tmp_path / "results"), []
        monkeypatch.setattr("clockbook.report.page.display", lambda data, **_: shown.append(data))
        (path,) = NOTEBOOKS.glob(f"??_{name}.ipynb")
        for cell in nbformat.read(path, 4).cells:
            if cell.cell_type != "code":
                continue
            tags = cell.metadata.get("tags", [])
            exec(compile(cell.source, f"{path.name}, {cell.id}", "exec"), ran.variables)
            if "parameters" in tags:
                ran.variables |= {"out": str(ran.out), **parameters}
            text = "".join(f"{data.get('text/markdown', '')}\n" for data in shown).replace("\\", "")
            shown.clear()
            if "takeaway" in tags:
                ran.takeaway += text
            elif "people" not in tags:
                ran.body += text
        pyplot.close("all")
        assert ran.takeaway.strip()
        assert set(NUMBER.findall(ran.takeaway)) <= set(NUMBER.findall(ran.body))
        assert not re.search(r"\b(nan|NaN|None|inf)\b|np\.\w+\(", ran.takeaway + ran.body)
        return ran

    return run


@pytest.fixture
def people():
    """Make a sheet with so many people in each group, aged 20 to 80, in random order."""

    def make(seed=0, **sizes):
        rng = np.random.default_rng(seed)
        group = rng.permutation(np.repeat(list(sizes), list(sizes.values())))
        ids = pd.Index([f"person{number:03}" for number in range(len(group))], name="sample")
        return pd.DataFrame({"age": rng.uniform(20, 80, len(ids)).round(1), "group": group}, ids)

    return make


@pytest.fixture
def write_study(tmp_path):
    def write(**settings):
        (tmp_path / "study.yml").write_text(yaml.safe_dump(settings))
        return str(tmp_path / "study.yml")

    return write


@pytest.fixture
def array_study(tmp_path, write_study):
    """Write a study on Hannum's CpGs, in which each sample looks `years` older, give or take 3."""

    def write(samples, years=0.0, seed=0, **settings):
        rng, clock = np.random.default_rng(seed), cb.find_clock("hannum")
        looks = samples["age"] + years + rng.normal(0, 3, len(samples))
        slopes, middle = np.sign(clock.weights) / clock.weights.abs().sum(), clock.means * 0 + 0.5
        noise = rng.normal(0, 0.01, (len(samples), len(slopes)))
        betas = middle.to_numpy() + np.outer(looks - 50, slopes) + noise
        pd.DataFrame(betas, samples.index, clock.cpgs).T.to_csv(tmp_path / "betas.csv")
        samples.to_csv(tmp_path / "samples.csv")
        entry = {"name": "clinic", "betas": "betas.csv", "samples": "samples.csv"}
        return write_study(arrays=[entry], **settings)

    return write


@pytest.fixture
def count_study(tmp_path, write_study):
    """Write a study of coverage files from methylation `levels`: samples by positions on chr1."""

    def write(samples, levels, depth=60, seed=0):
        rng = np.random.default_rng(seed)
        for sample, row in levels.iterrows():
            methylated = rng.binomial(depth, row.clip(0, 1))
            rows = {"chrom": "chr1", "start": row.index, "end": row.index}
            rows |= {"percent": 100 * methylated / depth, "m": methylated, "u": depth - methylated}
            pd.DataFrame(rows).to_csv(
                tmp_path / f"{sample}.cov", sep="\t", header=False, index=False
            )
        samples.assign(file=samples.index + ".cov").to_csv(tmp_path / "reads.csv")
        return write_study(sequencing=[{"name": "rrbs", "samples": "reads.csv"}])

    return write
