"""numba's options, random draws and special functions, shared by all samplers."""

CACHE_LINE = 16  # single-precision numbers
MOST_LANES = 32  # of those, that a kernel handles at once on any machine
