import numpy as np
import pandas as pd

from clockbook.plots.predictions import plot_predictions


def test_the_noted_error_is_that_of_the_controls_matched_by_label():
    age = pd.Series([5.0, 10, 20, 15, 9], list("abcde"))
    predicted = (age + np.array([1, 1, 1, 30, np.nan]))[::-1]
    ax = plot_predictions(predicted, age, unit="months", case=age == 15)
    notes = [text.get_text() for text in ax.texts]
    assert notes == ["r = 1.00\nMAE = 1.0", "Controls, 3", "Patients, 1"]
    assert ax.get_xlabel() == "Age (months)"
    assert ax.get_xlim() == ax.get_ylim()


def test_one_age_gives_no_correlation():
    ax = plot_predictions(pd.Series([41.0, 43]), pd.Series([40.0, 40]))
    assert ax.texts[0].get_text() == "MAE = 2.0\nn = 2"
