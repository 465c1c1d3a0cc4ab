"""The usual way to build a clock, tuned on the same split as mFSS: its fair rival."""

from dataclasses import dataclass

import numpy as np

from clockbook.arrays.signed_net import ValidatedNet

L1_RATIOS = (0.1, 0.5, 1.0)
PENALTIES = np.geomspace(0.75, 3e-4, 28)
PATIENCE = 4


@dataclass(frozen=True, eq=False)
class TunedNet:
    """An elastic net on raw betas, with the L1 ratio that it had on standardised ones."""

    coef: np.ndarray
    intercept: float
    l1_ratio: float


def tuned_net(X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> TunedNet:
    """Fit elastic nets on `X`, and keep the one with the lowest squared error on `X_val`."""
    solver = ValidatedNet(X, y, X_val, y_val)
    nets = [
        TunedNet(*solver.fit(l1_ratio=ratio, penalties=PENALTIES, patience=PATIENCE), ratio)
        for ratio in L1_RATIOS
    ]
    return min(nets, key=lambda net: np.square(X_val @ net.coef + net.intercept - y_val).sum())
