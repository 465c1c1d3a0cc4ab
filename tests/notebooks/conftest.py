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
        depths = pd.Series(depth, levels.index)
        for sample, row in levels.iterrows():
            methylated = rng.binomial(depth := depths[sample], row.clip(0, 1))
            rows = {"chrom": "chr1", "start": row.index, "end": row.index}
            rows |= {"percent": 100 * methylated / depth, "m": methylated, "u": depth - methylated}
            pd.DataFrame(rows).to_csv(
                tmp_path / f"{sample}.cov", sep="\t", header=False, index=False
            )
        samples.assign(file=samples.index + ".cov").to_csv(tmp_path / "reads.csv")
        return write_study(sequencing=[{"name": "rrbs", "samples": "reads.csv"}])

    return write


@pytest.fixture
def read_sheet(tmp_path):
    """Write a sheet of SAM files, and give its entry for a study. Each amplicon has `n_cpgs`.

    `disorder` is by sample and amplicon: the share of reads whose CpGs are methylated one by one
    and not as a whole. `mean` and `conversion` are numbers, or else by sample.
    """

    def write(samples, disorder, *, mean=0.5, conversion=0.995, n_cpgs=5, depth=30, name="rrbs"):
        rng, shape = np.random.default_rng(0), (np.shape(disorder)[1] * depth, n_cpgs)
        levels = samples.assign(mean=mean, rate=conversion)
        for row, mixed in zip(levels.itertuples(), disorder, strict=True):
            is_mixed = rng.random((shape[0], 1)) < np.repeat(mixed, depth)[:, None]
            draws = np.where(is_mixed, rng.random(shape), rng.random((shape[0], 1)))
            missed = rng.random((2, *shape)) > row.rate
            cpgs = np.where((draws < row.mean) | missed[0], "Z....", "z....")
            calls = np.char.add(cpgs, np.where(missed[1], "H....", "h...."))
            lines = ["@SQ\tSN:chr1\tLN:9999999"]
            for number, marks in enumerate("".join(read).ljust(50, ".") for read in calls):
                place = f"chr1\t{10_000 * (1 + number // depth) + 1}\t40\t50M\t*\t0\t0"
                lines.append(f"r{number}\t0\t{place}\t{'A' * 50}\t*\tXM:Z:{marks}\tXG:Z:CT")
            (tmp_path / f"{name}{row.Index}.sam").write_text("\n".join(lines) + "\n")
        samples.assign(file=name + samples.index + ".sam").to_csv(tmp_path / f"{name}.csv")
        return {"name": name, "samples": f"{name}.csv"}

    return write


@pytest.fixture
def read_study(people, read_sheet, write_study):
    """Write a study of 12 amplicons in which one thing goes with age; give it and its samples."""

    def write(kind, n=30, **options):
        samples = people(control=n)[["age"]]
        ramp, disorder = (samples[["age"]].to_numpy() - 20) / 60, np.full((n, 12), 0.3)
        if kind == "disorder":
            disorder[:, :6] = ramp
        elif kind == "conversion":
            disorder *= 0
            options |= {"conversion": 0.995 - 0.145 * ramp[:, 0], "mean": 0.2}
        elif kind == "batch":
            samples["batch"] = pd.qcut(samples["age"], 6, labels=False)
            disorder = np.random.default_rng(1).random((6, 12))[samples["batch"]]
        elif kind == "mean":
            options["mean"] = 0.1 + 0.8 * ramp[:, 0]
        return write_study(sequencing=[read_sheet(samples, disorder, **options)]), samples

    return write
