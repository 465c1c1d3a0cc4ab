from .layout import panels as panels
from .lines import curves as curves
from .points import predictions as predictions
from .points import scatter as scatter
from .rows import bars as bars
from .rows import intervals as intervals
from .spread import distributions as distributions
from .spread import quantiles as quantiles
