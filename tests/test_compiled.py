import gc

import numba
import pytest
from numba.extending import overload

from topictide.compiled import helper, inlined


@pytest.fixture(params=[True, False])
def collecting(request):
    (gc.enable if request.param else gc.disable)()
    yield request.param
    gc.enable()


def test_the_collector_rests_while_numba_compiles(collecting):
    seen = []

    def probe(x):
        raise TypeError("Only kernels can call this.")

    @overload(probe)
    def _(x):
        seen.append(gc.isenabled())
        return lambda x: x

    double, following = helper(lambda x: 2 * x), inlined(lambda x: x + 1)
    assert numba.njit(lambda x: probe(following(double(x))))(3) == 7
    assert set(seen) == {False}  # though the nested compilations had ended
    assert gc.isenabled() == collecting


def test_a_failed_compilation_leaves_the_collector_as_it_was(collecting):
    with pytest.raises(numba.TypingError):
        numba.njit(lambda x: x.missing)(1)
    assert gc.isenabled() == collecting
