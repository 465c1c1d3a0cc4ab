"""Sample sheets: which column holds what, and what its values mean."""
