from .build import results_of as results_of
from .page import Page as Page
