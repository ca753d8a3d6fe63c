"""The compiled sampler of the curves."""
