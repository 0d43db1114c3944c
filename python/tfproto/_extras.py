"""Imports the packages that only some features need."""

from __future__ import annotations

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or raises an ImportError that names the extra which brings it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # The package is there, and something that it needs is not.
        raise ImportError(
            f'this needs {package}, which is not installed. Run pip install ".[{extra}]" '
            f"in tfproto's source folder, or pip install {package}",
            name=package,
        ) from None
