"""What identifies the code that makes a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import ctibp

LIBRARIES = ("numpy", "scipy", "numba", "pandas", "pyarrow", "arviz-stats", "matplotlib")


@cache
def libraries() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def source_digest() -> str:
    """Covers every file of the package, since two commits may share a version number."""
    package = Path(ctibp.__file__).parent
    digest = hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.glob("report/templates/**/*.*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
