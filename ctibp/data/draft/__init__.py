"""A first pipeline file, from the data alone."""
