"""Clocks on methylation arrays: the published ones, their audit, and new ones."""
