"""Centred cross-products of ranked columns, computed only as far as a path gets."""

import numpy as np

# A column is taken to repeat earlier ones when they leave less than this share of its variance.
DEPENDENT = 1e-10


class CrossProducts:
    """The sums that least squares needs, for the first `width` columns.

    Parameters
    ----------
    X, y
        Training samples by columns, and their targets.
    X_val, y_val
        The same for the validation samples.

    Attributes
    ----------
    means
        Training mean of each column.
    gram, target
        X'X and X'y of the centred training data.
    validation, y_val
        Validation data, columns by samples, centred on the training means.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        self._X, self._X_val = X, X_val
        self.n_samples, self.n_columns = X.shape
        self.y_mean = float(np.mean(y, dtype=np.float64))
        self._y = np.asarray(y, dtype=np.float64) - self.y_mean
        self.y_val = np.asarray(y_val, dtype=np.float64) - self.y_mean
        self.total_squares = float(self._y @ self._y)
        self._centred: list[np.ndarray] = []
        self.width = 0
        self.means, self.target = np.empty(0), np.empty(0)
        self.gram, self.validation = np.empty((0, 0)), np.empty((0, len(y_val)))

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        """Send workers the data alone: the products can be many times its size."""
        return type(self), (self._X, self._y + self.y_mean, self._X_val, self.y_val + self.y_mean)

    def extend(self, width: int) -> None:
        """Cover the first `width` columns, or all if there are fewer."""
        old, new = self.width, min(width, self.n_columns)
        if new <= old:
            return
        # Taking the first row away first makes a constant column exactly zero.
        first = self._X[0, old:new].astype(np.float64)
        block = self._X[:, old:new] - first
        offsets = block.mean(axis=0)
        block -= offsets
        means = first + offsets

        self._make_room(new)
        start = 0
        for earlier in self._centred:
            stop = start + earlier.shape[1]
            products = earlier.T @ block
            self.gram[start:stop, old:new], self.gram[old:new, start:stop] = products, products.T
            start = stop
        np.matmul(block.T, block, out=self.gram[old:new, old:new])
        np.subtract(self._X_val[:, old:new].T, means[:, None], out=self.validation[old:new])
        self.means = np.concatenate([self.means, means])
        self.target = np.concatenate([self.target, self._y @ block])
        self._centred.append(block)
        self.width = new

    def _make_room(self, width: int) -> None:
        if width <= len(self.gram):
            return
        old, room = self.width, min(2 * width, self.n_columns)
        gram, validation = np.empty((room, room)), np.empty((room, len(self.y_val)))
        gram[:old, :old], validation[:old] = self.gram[:old, :old], self.validation[:old]
        self.gram, self.validation = gram, validation
