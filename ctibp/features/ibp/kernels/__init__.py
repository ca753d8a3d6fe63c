"""The compiled sampler."""
