"""A file's bytes, and what to say when they cannot be read."""

import hashlib
import importlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from ctibp.data.limits import MOST, check_size
from ctibp.errors import InputError
from ctibp.text import shorten


def read_bytes(path: Path, label: str) -> tuple[bytes, str]:
    """The content, unpacked if it is gzipped, and the file's SHA-256."""
    try:
        check_size(label, bytes=path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{label}: {error.strerror} ({path}). Correct the path, which is relative to the pipeline file."
        ) from None
    digest = hashlib.sha256(data).hexdigest()
    if path.suffix.lower() != ".gz":
        return data, digest
    unpacked = io.BytesIO()
    try:
        with pa.input_stream(pa.py_buffer(data), compression="gzip") as stream:
            while unpacked.tell() <= MOST["bytes"] and unpacked.write(stream.read(1 << 24)):
                pass
    except OSError as error:
        raise damaged(label, error) from None
    check_size(label, bytes=unpacked.tell())
    return unpacked.getvalue(), digest


@contextmanager
def returning_memory() -> Iterator[None]:
    """Arrow keeps what it has freed, several times a wide file's size, and nothing else could use it."""
    yield
    pa.default_memory_pool().release_unused()


def damaged(label: str, error: Exception) -> InputError:
    return InputError(
        f"{label} is damaged, or not what its extension says ({shorten(str(error), 150)}). Export it again."
    )


def import_extra(module: str, extra: str, label: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.replace("_", "-")
        raise InputError(f"{label} needs ctibp's `{extra}` extra. Run: pip install {package}") from None
