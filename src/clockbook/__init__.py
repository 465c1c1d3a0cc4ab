"""Audit and build DNA-methylation age clocks."""
