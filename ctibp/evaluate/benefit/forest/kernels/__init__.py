"""The compiled sampler of the forest, and its predictions."""
