"""How text fades. Memory is counted in rounds of text, so quiet times erase nothing."""

from typing import NamedTuple


class Fading(NamedTuple):
    share: float
    half_life: float  # in rounds

    @property
    def per_round(self) -> float:
        return float(0.5 ** (1 / self.half_life))


def round_tokens(topics: int) -> float:
    """The text that a round needs before a slice's end may end it."""
    return 180.0 * topics


def memories(half_life: float) -> tuple[Fading, Fading]:
    """The recent memory, and a faint, lasting one for words that come and go.

    The lasting one fades too, or after some years it would drown the present.
    """
    return Fading(1.0, half_life), Fading(0.12, 24 * half_life)
