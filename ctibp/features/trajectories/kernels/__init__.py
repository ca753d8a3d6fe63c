"""The compiled sampler of the trajectories."""
