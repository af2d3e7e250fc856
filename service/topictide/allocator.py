"""Settings for glibc's allocator. Other allocators are left alone."""

import ctypes

_LIBC = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h
_KEPT_BYTES = 16 << 20


def reuse_memory() -> None:
    """By default each batch's memory is given back, and the next batch pays to fault it in."""
    if hasattr(_LIBC, "gnu_get_libc_version"):
        _LIBC.mallopt(_ARENA_MAX, 1)
        _LIBC.mallopt(_MMAP_THRESHOLD, _KEPT_BYTES)
        _LIBC.mallopt(_TRIM_THRESHOLD, 2 * _KEPT_BYTES)


def release_memory() -> None:
    if hasattr(_LIBC, "gnu_get_libc_version"):
        _LIBC.malloc_trim(0)
