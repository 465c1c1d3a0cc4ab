import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep tests out of the user's cache and downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLOCKBOOK_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CLOCKBOOK_DATA", str(tmp_path_factory.mktemp("data")))
        patch.delenv("CLOCKBOOK_SCHEDULER", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and expected values, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def downloads(shared):
    """The files of the `papers` study, in the place where clockbook looks for them."""
    folder = Path(os.environ["CLOCKBOOK_DATA"])
    with tarfile.open(shared / "downloads.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    for file in (shared / "more").glob("*/*"):
        (folder / file.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(file, folder / file.parent.name / file.name)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With the reference data at hand, CI lets no test skip."""
    report = yield
    if report.skipped and os.environ.get("CLOCKBOOK_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report


def pytest_make_parametrize_id(val, argname):
    """Keep file contents out of test names. Gzip's hold the time, which differs between workers."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def matrix_study(tmp_path):
    """Write a study of matrices. Entropy follows the mean, and with `own_signal` age as well."""

    def write(own_signal=True):
        rng, folder = np.random.default_rng(0), tmp_path / "loci"
        folder.mkdir(exist_ok=True)
        age = pd.Series(rng.uniform(20, 80, 50), [f"s{n:02}" for n in range(50)], name="age")
        loci = [f"chr1:{1000 * n + 1}-{1000 * n + 120}" for n in range(12)]
        older = (age.to_numpy() - 50) / 30
        level = pd.DataFrame(0.25 + 0.07 * older + rng.normal(0, 0.04, (12, 50)), loci, age.index)
        entropy = 2 * level * (1 - level) + rng.normal(0, 0.01, level.shape)
        tables = {"methylation": level, "me": entropy + 0.1 * (older + 1) * own_signal}
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv")
        age.to_csv(folder / "sheet.csv", index_label="sample")
        (folder / "study.yml").write_text(
            "sequencing:\n- name: swabs\n  samples: sheet.csv\n"
            "  matrices: {methylation: methylation.csv, ME: me.csv}\n"
        )
        return str(folder / "study.yml"), tables

    return write
