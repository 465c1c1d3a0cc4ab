"""The clock type, its files, the published clocks, and the one rule for missing values."""
