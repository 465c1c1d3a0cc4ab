"""Centred cross-products of ranked columns, computed only as far as a path gets."""

from threading import Lock

import numpy as np

BLOCK = 64

# A search in a new order may need any column. Past this many, it is quicker and far smaller to
# compute the products of the columns that it reaches than to share those of all.
SHARED_COLUMNS = 4_000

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
    validation_sums
        Each column's sum in the validation data, and its product with `y_val`.
    validation_gram
        X'X of the validation data. A search needs few entries, and fills in those that are zero.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, X_val: np.ndarray, y_val: np.ndarray) -> None:
        self.data = X, y, X_val, y_val
        self.n_samples, self.n_columns = X.shape
        self.y_mean = float(np.mean(y, dtype=np.float64))
        self._y = np.asarray(y, dtype=np.float64) - self.y_mean
        self.y_val = np.asarray(y_val, dtype=np.float64) - self.y_mean
        self.total_squares = float(self._y @ self._y)
        self.width = 0
        self.means, self.target = np.zeros((2, self.n_columns))
        self.gram, self.validation = np.empty((0, 0)), np.empty((0, len(y_val)))
        self.validation_gram = np.zeros((0, 0))
        self.validation_sums = np.zeros((self.n_columns, 2))
        self._centred: list[np.ndarray] = []
        self._lock, self._is_complete = Lock(), False

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        """Send workers the data alone: the products can be many times its size."""
        return type(self), self.data

    def extend(self, width: int) -> None:
        """Cover at least the first `width` columns, or all if there are fewer."""
        with self._lock:
            width = min(width, self.n_columns)
            # Fixed edges give the same rounding, whichever search or thread asks first.
            edges = [self.width]
            while edges[-1] < width:
                edges.append(min(edges[-1] + max(BLOCK, edges[-1] // 4), self.n_columns))
            self._make_room(edges[-1])
            for edge in edges[1:]:
                self._add(slice(self.width, edge))
                self.width = edge

    def complete(self) -> None:
        """Cover all columns, in the validation data too: many searches need most entries."""
        self.extend(self.n_columns)
        with self._lock:
            if not self._is_complete:
                self.validation_gram, self._is_complete = self.validation @ self.validation.T, True

    def _add(self, new: slice) -> None:
        X, _, X_val, _ = self.data
        # Taking the first row away first makes a constant column exactly zero.
        first = X[0, new].astype(np.float64)
        block = X[:, new] - first
        offsets = block.mean(axis=0)
        block -= offsets
        self.means[new], self.target[new] = first + offsets, self._y @ block
        self.validation[new] = (X_val[:, new] - self.means[new]).T
        self.validation_sums[new] = self.validation[new] @ np.vander(self.y_val, 2, increasing=True)
        self._centred.append(block)
        start = 0
        for other in self._centred:
            old = slice(start, start + other.shape[1])
            products = other.T @ block
            self.gram[old, new], self.gram[new, old] = products, products.T
            start = old.stop

    def _make_room(self, width: int) -> None:
        if width <= len(self.gram):
            return
        old, room = self.width, min(width + width // 2, self.n_columns)
        gram, validation = np.empty((room, room)), np.empty((room, len(self.y_val)))
        gram[:old, :old], validation[:old] = self.gram[:old, :old], self.validation[:old]
        self.gram, self.validation, self.validation_gram = gram, validation, np.zeros(gram.shape)
