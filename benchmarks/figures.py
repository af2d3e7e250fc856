"""Measured figures, their targets, and the table that shows them."""

import operator
import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

_RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


class Figure(NamedTuple):
    name: str
    values: Sequence[float]  # one for each seed
    target: tuple[str, float] | None = None  # such as ("≤", 1290), for their median

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        relation, bound = self.target
        return not _RELATIONS[relation](median(self.values), bound)


def ratios(above: Iterable[float], below: Iterable[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]


def table(figures: Iterable[Figure]) -> str:
    lines = ["| Figure | Median | Range | Target | Result |", "| --- | ---: | ---: | ---: | --- |"]
    for figure in figures:
        low, middle, high = (_number(pick(figure.values)) for pick in (min, median, max))
        spread = f"{low} to {high}" if low != high else ""
        target = f"{figure.target[0]} {figure.target[1]:,g}" if figure.target else ""
        result = "MISS" if figure.missed else "pass" if target else ""
        lines.append(f"| {figure.name} | {middle} | {spread} | {target} | {result} |")
    return "\n".join(lines)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:,.{5 if value >= 1000 else 4}g}"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )
