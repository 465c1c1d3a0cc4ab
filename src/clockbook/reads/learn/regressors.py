"""Any scikit-learn regressor as a learner."""

from typing import Any

import numpy as np

from clockbook.reads.learn.nesting import LeftOut, Nested, Tuned
from clockbook.reads.learn.shortlist import Inputs, Shortlist


def nest_regressor(regressor: Any, shortlist: Shortlist) -> Nested:
    """Fit a copy in each training set. One that turns out linear gives clocks that can be saved."""
    design = shortlist.design
    inputs = {left_out: shortlist.inputs(left_out) for left_out in design.training_sets}
    models = {left_out: _fit(regressor, own, design.age) for left_out, own in inputs.items()}

    def predict(left_out: LeftOut, samples: np.ndarray) -> np.ndarray:
        return models[left_out].predict(inputs[left_out].values[samples])

    def finish(outer: LeftOut) -> Tuned:
        own, inner = inputs[outer], design.cross_validate(outer, predict)
        n_loci, model = len(own.columns), models[outer]
        steps = model.predict(own.means + np.vstack([np.zeros(n_loci), np.eye(n_loci)]))
        weights = steps[1:] - steps[0]
        intercept = steps[0] - own.means @ weights
        if np.allclose(own.values @ weights + intercept, model.predict(own.values), atol=1e-6):
            used = np.flatnonzero(np.abs(weights) > 1e-9)
            return shortlist.linear(own.take(used), weights[used], inner, intercept=intercept)
        return shortlist.fitted(own, model, np.ones(n_loci), inner)

    return Nested(design, {outer: finish(outer) for outer in design.outer_sets})


def _fit(regressor: Any, inputs: Inputs, age: np.ndarray) -> Any:
    from sklearn.base import clone
    from sklearn.dummy import DummyRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    has_loci = len(inputs.columns) > 0
    model = make_pipeline(StandardScaler(), clone(regressor)) if has_loci else DummyRegressor()
    return model.fit(inputs.values[inputs.training], age[inputs.training])
