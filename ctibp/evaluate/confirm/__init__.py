"""A run's findings, frozen: their test in another trial, and the size of that trial."""
