"""Blocks of columns that are normalised, adjusted or matched to gene sets, blind to arms and outcomes."""
