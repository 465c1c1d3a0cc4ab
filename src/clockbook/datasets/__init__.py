"""The built-in studies: simulators, and downloads of the real data."""
