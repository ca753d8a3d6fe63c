"""numba's options, random draws and special functions, shared by all samplers."""
