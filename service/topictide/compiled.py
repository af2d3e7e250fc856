"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile to code that runs without the GIL, cached on disk where a folder is writable."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast("Function", numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found nowhere to write, as in a read-only container
        return cast("Function", numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """Compile a helper into each kernel that calls it."""
    return cast("Function", numba.njit(inline="always", error_model="numpy")(function))
