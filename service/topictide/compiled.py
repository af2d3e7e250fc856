"""The one way that kernels are compiled."""

import gc
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def _spare_blas() -> None:
    """numba loads SciPy's BLAS just to see if it can, at 0.2 s and 10 MB. No kernel needs it."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


class _CollectorPause(event.Listener):  # type: ignore[misc]
    """Collect no garbage while numba compiles, which would take a seventh of its time.

    Compilations nest, and numba's lock keeps them to one thread at a time.
    """

    def __init__(self) -> None:
        self._was_on: list[bool] = []

    def on_start(self, _: event.Event) -> None:
        self._was_on.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: event.Event) -> None:
        if self._was_on and self._was_on.pop():  # none if this was imported during a compilation
            gc.enable()


_spare_blas()
event.register("numba:compile", _CollectorPause())


def kernel(function: Function, makes_arrays: bool = True) -> Function:
    """Compile to code that runs without the GIL, cached on disk where a folder is writable."""
    try:
        return _compiled(function, nogil=True, _nrt=makes_arrays, cache=True)
    except RuntimeError:  # numba found nowhere to write, as in a read-only container
        return _compiled(function, nogil=True, _nrt=makes_arrays)


def shared_kernel(function: Function) -> Function:
    """A kernel that threads run on the same arrays. Neither it nor its helpers may make any.

    numba then counts no references, whose atomic writes the threads would fight over.
    """
    return kernel(function, makes_arrays=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, which spares the wrapper that Python needs."""
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A `helper` that LLVM copies into each caller. numba's own inlining compiles slower."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def _compiled(function: Function, **options: bool) -> Function:
    compile_ = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast("Function", compile_(function))
