import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_val_predict

from clockbook.errors import Unsupported
from clockbook.stats.splitting import folds, linked_groups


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


def aged(**columns):
    samples = pd.DataFrame(columns)
    return samples.assign(age=np.random.default_rng(0).uniform(20, 80, len(samples)))


@pytest.mark.parametrize("n_donors", [1500, 100])
@pytest.mark.parametrize("seed", range(3))
def test_no_batch_or_donor_is_on_both_sides(seed, n_donors):
    donor = np.random.default_rng(seed).integers(0, n_donors, 200)
    samples = aged(batch=np.arange(200) // 5, donor=donor)
    dealt = folds(samples, seed=seed)
    assert (len(dealt), dealt.apart) == (5, ("batch", "donor"))
    for training, held_out in dealt.split():
        for tie in dealt.apart:
            assert not set(samples[tie][training]) & set(samples[tie][held_out])


def test_plain_folds_are_even_in_size_and_make_up():
    samples = aged(case=np.arange(100) < 20)
    assert pd.crosstab(folds(samples).number, samples["case"]).to_numpy().tolist() == [[16, 4]] * 5


def test_the_seed_alone_decides_the_deal():
    samples = aged(batch=np.repeat(np.arange(12), np.arange(10, 22)))
    assert folds(samples, seed=1).number.equals(folds(samples, seed=1).number)
    assert not folds(samples, seed=1).number.equals(folds(samples, seed=2).number)


def test_few_batches_give_few_folds_and_then_folds_by_sample():
    assert repr(folds(aged(batch=np.arange(30) % 3))) == "3 folds by batch"
    assert repr(folds(aged(batch=np.arange(30) % 2))) == "5 folds by sample"
    with pytest.raises(Unsupported, match="at least 3 samples"):
        folds(aged(donor=np.arange(30) % 2))


def test_scikit_learn_takes_them():
    samples = aged(batch=np.arange(30) % 3)
    predicted = cross_val_predict(DummyRegressor(), samples, samples["age"], cv=folds(samples))
    assert predicted[0] == pytest.approx(samples.query("batch != 0")["age"].mean())
