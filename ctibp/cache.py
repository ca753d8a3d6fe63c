"""Where compiled kernels and templates are kept from one run to the next."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str = "") -> Path | None:
    """None if it cannot be written to."""
    try:
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ctibp"), name).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # the second is for a user without a home, as in a container
        return None
    return folder if os.access(folder, os.W_OK) else None
