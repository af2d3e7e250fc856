"""Checkpoints: immutable files of arrays. Each is a ZIP, whose CRCs are checked as it is read."""

import os
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from topictide.arrays import Saved
from topictide.sparse_rows import SAMPLED_ROWS, SparseRows, is_sparse

FOLDER = "checkpoints"
_COUNTS = "counts"  # a matrix of this name is stored without its zeros, and read as `SparseRows`


class DamagedCheckpointError(Exception):
    pass


def path_of(state: Path, version: int) -> Path:
    return state / FOLDER / f"{version:012}.npz"


def write(state: Path, version: int, saved: Saved) -> int:
    """Write and sync a checkpoint, and return its size. It counts once a commit names it."""
    path = path_of(state, version)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    arrays = dict(_flatten(saved))
    try:
        with zipfile.ZipFile(path, "w") as file:
            for name, value in (arrays | {"version": version, "members": len(arrays) + 2}).items():
                # As np.savez writes it, but without copying the data.
                array = np.asarray(value, order="C")
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = np.lib.format.header_data_from_array_1_0(array)
                    np.lib.format.write_array_header_1_0(member, header)
                    member.write(array.reshape(-1).view(np.uint8).data)
        for written in (path, path.parent, state):
            sync(written)
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return path.stat().st_size


def read(state: Path, version: int) -> Saved:
    saved: Saved = {}
    try:
        with path_of(state, version).open("rb") as source, zipfile.ZipFile(source) as file:
            for name in file.namelist():
                *groups, leaf = name.removesuffix(".npy").split("/")
                group = saved
                for step in groups:
                    group = group.setdefault(step, {})
                with file.open(name) as member:
                    group[leaf] = np.lib.format.read_array(member)
                    member.read()  # the CRC is checked at the end
        if saved["version"] != version or saved["members"] != len(file.namelist()):
            raise ValueError("it is not the file that was committed")
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # damage can make the parsers fail in any way
        raise DamagedCheckpointError(f"{path_of(state, version)} is damaged or missing") from error
    return _joined(saved)


def present(state: Path) -> set[Path]:
    return set((state / FOLDER).glob(f"{'[0-9]' * 12}.npz"))


def prune(state: Path, kept_versions: Collection[int]) -> None:
    kept = {path_of(state, version) for version in kept_versions}
    for path in present(state) - kept:
        path.unlink()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flatten(saved: Saved, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in saved.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}/")
        elif name == _COUNTS and np.ndim(value) == 2 and is_sparse(value[SAMPLED_ROWS]):
            yield from _flatten(vars(SparseRows.of([value], value.shape)), f"{prefix}{name}/")
        else:
            yield prefix + name, value


def _joined(saved: Saved) -> Saved:
    for name, value in saved.items():
        if name == _COUNTS and isinstance(value, dict):
            value["shape"] = tuple(value["shape"].tolist())
            saved[name] = SparseRows(**value)
        elif isinstance(value, dict):
            _joined(value)
    return saved
