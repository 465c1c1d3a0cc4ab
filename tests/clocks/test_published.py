import numpy as np
import pandas as pd
import pytest

from clockbook.clocks.published import PUBLISHED, published_clock
from clockbook.clocks.references import cell_reference
from clockbook.datasets.papers import read_composite
from clockbook.io.matrix.blood import blood_medians
from clockbook.predicting import predict

SIZES = (353, 71, 513, 585, 1089, 999, 173, 391, 514, 140, 959, 99, 8)


@pytest.mark.parametrize(("name", "n_cpgs"), list(zip(PUBLISHED, SIZES, strict=True)))
def test_each_clock_is_whole_and_credited(name, n_cpgs):
    clock = published_clock(name)
    assert len(clock.cpgs) == n_cpgs and clock.means.between(0, 1).all()
    assert clock.provenance["doi"].startswith("10.") and clock.provenance["terms"]


def test_typical_blood_has_telomeres_of_about_seven_kilobases():
    clock = published_clock("dnamtl")
    assert 6.5 < clock.apply(blood_medians()[clock.cpgs].to_numpy()) < 7.5


@pytest.mark.parametrize("array", ["450k", "epic"])
def test_cell_references_hold_six_types_at_600_probes(array):
    assert cell_reference(array).dropna().shape == (600, 6)


def test_real_controls_get_biolearns_ages(shared, downloads):
    expected = pd.read_csv(shared / "expected/composite_controls_biolearn.csv", index_col=0)
    found = predict(read_composite()[0].loc[expected.index])
    # biolearn rounds Horvath's intercept to 0.696, which is a constant before the transform.
    years = found["horvath"]
    total = np.where(years < 20, np.log((years + 1) / 21), (years - 20) / 21) + 0.696 - 0.695507258
    found["horvath"] = published_clock("horvath").to_unit(total)
    ours = found[["horvath", "hannum", "phenoage", "adaptage"]]
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    assert "dunedinpace" not in found


@pytest.mark.parametrize("case", ["as_shipped", "rounded_2dp", "every_10th_row_dropped"])
def test_dunedinpace_from_a_file_equals_the_r_package(shared, tmp_path, case):
    folder = shared / "expected/dunedinpace"
    betas = pd.read_csv(folder / "betas.csv.gz", index_col=0)
    changed = {
        "rounded_2dp": betas.round(2),
        "every_10th_row_dropped": betas.drop(betas.index[::10]),
    }
    changed.get(case, betas).to_csv(tmp_path / "betas.csv")
    found = predict(tmp_path / "betas.csv", "dunedinpace")["dunedinpace"]
    expected = pd.read_csv(folder / "scores_from_r.csv", index_col=0)[case]
    np.testing.assert_allclose(found[expected.index], expected, rtol=0, atol=1e-9)
