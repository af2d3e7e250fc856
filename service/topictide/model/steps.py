"""Where a method's own code goes into the kernels.

A method's step state is a NamedTuple of its own class. Kernels take it as an argument, and numba
picks the method's code by that class, so a method is compiled only once it is used.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from topictide.arrays import Floats
from topictide.compiled import Function
from topictide.model.regularizers import Shape

Step = tuple[Any, ...]
_settlers: dict[type, Any] = {}
_likers: dict[type, Any] = {}


def settle(
    step: Step,
    number: int,
    likes: Floats,
    counts: Floats,
    alpha: Floats,
    sweeps: int,
    tolerance: float,
    totals: Floats,
    shares: Floats,
    norms: Floats,
    shape: Shape | None,
) -> None:
    """Split one document's words among topics, until fewer tokens than `tolerance` move.

    `totals` comes in as a first guess at the document's tokens per topic, and leaves as the
    answer. Word i's shares, summing to 1, are `shares[i] * norms[i]`. A step that draws random
    numbers takes them from the stream of this `number`.
    """
    raise TypeError("Only kernels can call this.")


def like_of(step: Step, mean: Any, per_count: Any) -> Any:
    """A vector of likes for learning, from the topics' means and what one count adds to them."""
    raise TypeError("Only kernels can call this.")


def settles(kind: type) -> Callable[[Function], Function]:
    """Make a function the `settle` of a class of step."""
    return lambda function: _settlers.setdefault(kind, function)


def likes_for(kind: type) -> Callable[[Function], Function]:
    """Make a function the `like_of` of a class of step. Without one, it is the mean."""
    return lambda function: _likers.setdefault(kind, function)


def _mean(step: Step, mean: Any, per_count: Any) -> Any:
    return mean


_OPTIONS = {"strict": False, "jit_options": {"error_model": "numpy"}}
overload(settle, **_OPTIONS)(lambda step, *_: _settlers[step.instance_class])
overload(like_of, **_OPTIONS)(lambda step, *_: _likers.get(step.instance_class, _mean))
