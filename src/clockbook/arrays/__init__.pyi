from .audit import clock_inputs as clock_inputs
from .audit import coverage as coverage
from .audit import filling_error as filling_error
from .audit import residuals as residuals
from .blood_cells import with_cell_fractions as with_cell_fractions
from .cohort import Cohort as Cohort
