import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

from clockbook.errors import Unsupported
from clockbook.stats.splitting import assign_folds, linked_groups, splits


def test_a_donor_in_two_batches_joins_them_and_missing_labels_join_nothing():
    labels = pd.DataFrame(
        {"batch": ["a", "a", "b", "c", None, None], "donor": ["x", "y", "y", None, None, None]}
    )
    assert linked_groups(labels).tolist() == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_linked_groups_are_the_connected_components(seed):
    labels = pd.DataFrame(np.random.default_rng(seed).integers(0, 60, (80, 2)))
    shared = (labels.to_numpy()[:, None] == labels.to_numpy()[None]).any(axis=2)
    assert linked_groups(labels).tolist() == connected_components(shared)[1].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_no_batch_or_donor_spans_two_folds(seed):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"batch": np.arange(200) // 5, "donor": rng.integers(0, 1500, 200)})
    folds = assign_folds(samples, strata=pd.Series(rng.random(200) < 0.3), seed=seed)
    assert folds.nunique() == 5
    assert all(folds.groupby(samples[tie]).nunique().max() == 1 for tie in samples)


def test_plain_folds_are_even_in_size_and_make_up():
    case = pd.Series(np.arange(100) < 20)
    folds = assign_folds(pd.DataFrame(index=case.index), strata=case)
    assert pd.crosstab(folds, case).to_numpy().tolist() == [[16, 4]] * 5


def test_the_seed_alone_decides_the_deal():
    samples = pd.DataFrame({"batch": np.repeat(np.arange(12), np.arange(10, 22))})
    assert assign_folds(samples, seed=1).equals(assign_folds(samples, seed=1))
    assert not assign_folds(samples, seed=1).equals(assign_folds(samples, seed=2))


def test_few_groups_give_few_folds_and_one_group_is_refused():
    folds = assign_folds(pd.DataFrame({"batch": list("aabbc")}))
    assert sorted(held.tolist() for _, held in splits(folds)) == [[0, 1], [2, 3], [4]]
    with pytest.raises(Unsupported, match="share no batch"):
        assign_folds(pd.DataFrame({"batch": list("aaa")}))
