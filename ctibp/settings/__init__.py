"""The pipeline file: what it may say, and what is wrong with it."""
