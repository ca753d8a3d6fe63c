"""Shapes of repeated measurements: a Dirichlet-process mixture of mixed-effects spline curves."""
