"""The two elastic nets that Skinner et al. (2025) leave as open questions."""

import numpy as np

L1_RATIO = 0.5
PENALTIES = np.geomspace(0.1, 1e-4, 10)
_TOLERANCE = 1e-3
_FIRST_COLUMNS = 100


class ValidatedNet:
    """Elastic nets for age on standardised CpGs, stopped by validation error as mFSS is.

    Parameters
    ----------
    X, y, X_val, y_val
        Training and validation samples by CpGs, without gaps, and their ages.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        self._means, sd = X.mean(axis=0), X.std(axis=0)
        self._sd = np.where(sd > 1e-9, sd, np.inf)
        self._mean_age, self._sd_age = y.mean(), y.std() or 1.0
        # CpGs by samples, so that a few of them are quick to gather.
        self._X, self._X_val = (
            np.ascontiguousarray(((each - self._means) / self._sd).T) for each in (X, X_val)
        )
        self._y, self._y_val = ((age - self._mean_age) / self._sd_age for age in (y, y_val))

    def fit(
        self,
        columns: np.ndarray | None = None,
        signs: np.ndarray | None = None,
        *,
        l1_ratio: float = L1_RATIO,
        penalties: np.ndarray = PENALTIES,
        patience: int = 1,
    ) -> tuple[np.ndarray, float]:
        """Lower the penalty until the validation error rises, and keep the best fit.

        Parameters
        ----------
        columns
            A mask of the CpGs that may have a weight; all by default.
        signs
            Hold each weight to the sign of this number; zero or NaN allows none.
        penalties
            Falling shares of the smallest penalty that leaves every weight at zero.
        patience
            Penalties without a lower validation error that end the search.

        Returns
        -------
        Weights on raw betas, and the intercept.
        """
        allowed = np.ones(len(self._X)) if signs is None else np.sign(np.nan_to_num(signs))
        allowed = allowed if columns is None else allowed * columns
        best = weights = np.zeros(len(self._X))
        lowest, waited = np.inf, 0
        largest = self._pull(weights, allowed, signs is not None).max() / l1_ratio
        for penalty in penalties * largest if largest > 0 else ():
            weights = self._solve(penalty, l1_ratio, weights, allowed, signed=signs is not None)
            used = np.flatnonzero(weights)
            error = np.square(weights[used] @ self._X_val[used] - self._y_val).mean()
            if error < lowest:
                best, lowest, waited = weights, error, 0
            elif (waited := waited + 1) >= patience:
                break
        coef = best * self._sd_age / self._sd
        return coef, float(self._mean_age - self._means @ coef)

    def _solve(
        self,
        penalty: float,
        l1_ratio: float,
        start: np.ndarray,
        allowed: np.ndarray,
        *,
        signed: bool,
    ) -> np.ndarray:
        """Fit one penalty, in standardised units, on a growing set of the CpGs that matter.

        Most CpGs never get a weight, and coordinate descent would spend its time on those.
        """
        from sklearn.linear_model import enet_path

        weights, working = start.copy(), start != 0
        for attempt in range(len(weights) + 1):
            pull = np.where(working, 0, self._pull(weights, allowed, signed))
            wanting = np.flatnonzero(pull > l1_ratio * penalty * (1 + 10 * _TOLERANCE))
            if not wanting.size and (attempt or not working.any()):
                break
            most = max(_FIRST_COLUMNS, np.count_nonzero(weights))
            working[wanting[np.argsort(-pull[wanting])[:most]]] = True
            sign = allowed[working]
            path = enet_path(
                (self._X[working] * sign[:, None]).T,
                self._y,
                l1_ratio=l1_ratio,
                alphas=[penalty],
                coef_init=weights[working] * sign,
                positive=signed,
                precompute=False,
                check_input=False,
                tol=_TOLERANCE,
                max_iter=100_000,
            )
            weights[working] = path[1][:, 0] * sign
        return weights

    def _pull(self, weights: np.ndarray, allowed: np.ndarray, signed: bool) -> np.ndarray:
        """Give the rate at which each CpG would lower the error by moving as it is allowed to."""
        used = np.flatnonzero(weights)
        slopes = self._X @ (self._y - weights[used] @ self._X[used]) * allowed / len(self._y)
        return slopes if signed else np.abs(slopes)
