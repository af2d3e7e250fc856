"""The one way that kernels are compiled."""

import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _spare_blas() -> None:
    """numba loads SciPy's BLAS just to see if it can, at 0.2 s and 10 MB. No kernel needs it."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


_spare_blas()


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


def helper(function: Function) -> Function:
    """Compile a function that only kernels call: once for all of them, so faster than `inlined`."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(**options)(function))
