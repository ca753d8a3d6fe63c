"""numba's options, random draws and special functions, shared by all samplers."""

LANES = 16  # single-precision numbers in the widest vector register
