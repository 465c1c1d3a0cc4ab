import numpy as np
import pandas as pd
import pytest

from clockbook.io.matrix import frames as matrix_frames
from clockbook.io.matrix import streaming as matrix_text
from clockbook.io.matrix.betas import read_betas, tidy_betas
from clockbook.io.matrix.blood import blood_medians
from clockbook.io.matrix.store import open_betas


@pytest.fixture
def blood():
    """Simulated betas of four samples at 800 real probes, scattered about the blood medians."""
    usual = blood_medians().iloc[::500].iloc[:800].clip(0.02, 0.98)
    logits = np.random.default_rng(0).normal(np.log(usual / (1 - usual)), 0.25, (4, 800))
    return pd.DataFrame(1 / (1 + np.exp(-logits)), list("abcd"), usual.index).round(4)


@pytest.fixture(params=["frame", "file", "some probes", "store"])
def read(request, tmp_path, monkeypatch):
    """Take samples by probes through each way in which a matrix is read, in small blocks."""
    monkeypatch.setattr(matrix_text, "BATCH_CHARACTERS", 2000)
    monkeypatch.setattr(matrix_frames, "BLOCK_VALUES", 1200)

    def read(frame):
        if request.param == "frame":
            return tidy_betas(frame)
        frame.T.to_csv(path := tmp_path / "betas.csv")
        if request.param != "store":
            return read_betas(path, cpgs=None if request.param == "file" else frame.columns[::-7])
        store = open_betas(path)
        betas = store.select(store.cpgs)
        betas.attrs["notes"] = store.notes
        return betas

    return read
