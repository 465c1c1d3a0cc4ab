"""Effect sizes, folds and permutation nulls, for arrays and reads alike."""
