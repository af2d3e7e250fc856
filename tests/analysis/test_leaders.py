import numpy as np
import pytest

from topictide.analysis.leaders import leaders


@pytest.mark.parametrize("most", [1, 2, 7, 80, 20_000])
def test_leaders_are_those_of_a_stable_sort(most):
    random = np.random.default_rng(0)
    likes = random.integers(0, 500, (10_000, 32)).astype(np.float32)  # with many ties
    eligible, floors = random.random(len(likes)) < 0.9, np.linspace(0, 510, 20)
    for column, found in enumerate(leaders(likes, eligible, floors, most)):
        rows = np.flatnonzero(eligible & (likes[:, column] > floors[column]))
        rows = rows[np.argsort(-likes[rows, column], kind="stable")][:most].tolist()
        assert found.tolist() == rows + [-1] * (most - len(rows))
