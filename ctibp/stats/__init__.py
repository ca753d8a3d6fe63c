"""Intervals, error rates and rounding, whatever the outcome."""
