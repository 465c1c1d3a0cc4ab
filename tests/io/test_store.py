import pickle

import numpy as np
import pandas as pd
import pytest

from clockbook.errors import InputError
from clockbook.io.matrix import betas as betas_module
from clockbook.io.matrix import store as store_module
from clockbook.io.matrix.betas import read_betas
from clockbook.io.matrix.store import open_betas

BETAS = pd.DataFrame(
    np.random.default_rng(0).random((3, 12), dtype="float32"),
    index=pd.Index(["a", "b", "c"], name="sample"),
    columns=pd.Index([f"cg{i:08}" for i in range(12)], name="cpg"),
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOCKBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store_module, "_MAP_FROM_VALUES", 3)
    BETAS.T.to_csv(tmp_path / "betas.csv")
    return tmp_path / "betas.csv"


def test_any_selection_equals_reindexing(path):
    store, rng = open_betas(path), np.random.default_rng(0)
    names = np.array([*BETAS.columns, "absent"])
    picks = [names[:0], names[3:9], names[[12, 0, 1]], names[[12, 12]], names[::-1]]
    for pick in [*picks, *(rng.choice(names, 6) for _ in range(30))]:
        expected = BETAS.reindex(columns=pd.Index(pick, dtype="str", name="cpg"))
        pd.testing.assert_frame_equal(store.select(pick), expected.astype("float32"))


def test_a_matrix_is_converted_once_until_it_changes(path, monkeypatch):
    first = open_betas(path)
    with monkeypatch.context() as patch:
        patch.delattr(store_module, "open_matrix")
        patch.setattr(betas_module, "STORE_FROM_BYTES", 0)
        pd.testing.assert_frame_equal(read_betas(path), BETAS)
    (BETAS.T / 2).to_csv(path)
    second = open_betas(path)
    assert second.fingerprint != first.fingerprint
    pd.testing.assert_frame_equal(second.select(second.cpgs), BETAS / 2)


def test_changing_a_selection_leaves_the_store_alone(path):
    store = open_betas(path)
    selected = store.select(store.cpgs)
    selected.iloc[:, :] = 0
    pd.testing.assert_frame_equal(store.select(store.cpgs), BETAS)


def test_only_the_folder_is_pickled(path):
    store = open_betas(path)
    store.select(store.cpgs)
    assert b"cg0000" not in pickle.dumps(store)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(store)).select(store.cpgs), BETAS)


def test_a_refused_matrix_leaves_nothing_behind(path):
    (BETAS.T * 7).to_csv(path)
    with pytest.raises(InputError, match="must lie in"):
        open_betas(path)
    assert not list(path.parent.rglob("*.float32"))


def test_a_damaged_store_says_how_to_mend_it(path):
    store = open_betas(path)
    next(store.folder.glob("*.float32")).write_bytes(b"")
    with pytest.raises(InputError, match="Delete it"):
        store.select(store.cpgs)
