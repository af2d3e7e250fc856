"""Levels above the topics: topics that share words, or documents, share a parent."""

from itertools import pairwise

import numpy as np

from topictide.arrays import Bools, Doubles, Floats, Longs, Saved
from topictide.errors import InvalidInputError
from topictide.model.mixtures import TokenMixtures

_SAMPLED_DOCUMENTS = 256  # of each lesson
_MEMORY = 100  # in sampled documents for each topic
_CLEARLY_BETTER = 0.97  # a fresh grouping must beat the present one so, or the tree would flicker
_REFINEMENTS = 5
_LINK_SHARPNESS = 12


class Hierarchy:
    """`links[n]` ties level n + 1 to level n, as children x parents; the topics come last.

    A row sums to 1, and is heaviest at the main parent. It is 0 for a background topic.
    """

    def __init__(self, levels: list[int], subjects: Bools) -> None:
        sizes = [*levels, int(subjects.sum())]
        if any(upper >= lower for upper, lower in pairwise(sizes)):
            raise InvalidInputError(
                f"--levels must rise from the top down, and stay under the {sizes[-1]} topics,"
                " as in --levels 4,12."
            )
        self._subjects = subjects
        self._together = np.zeros((len(subjects), len(subjects)), np.float32)
        self.links = [np.zeros(pair[::-1]) for pair in pairwise([*levels, len(subjects)])]

    @property
    def parents(self) -> Longs:
        """Of the topics, by column; -1 for none."""
        return main_parents(self.links[-1])

    def observe(self, mixtures: TokenMixtures) -> None:
        """Note which topics share documents."""
        sample = mixtures.last(_SAMPLED_DOCUMENTS, len(self._subjects))
        weights = sample / (sample.sum(axis=1, keepdims=True) + np.float32(1e-9))
        self._together *= np.float32(0.5 ** (len(sample) / (_MEMORY * len(self._subjects))))
        self._together += weights.T @ weights

    def reset_topic(self, column: int) -> None:
        self._together[column] = self._together[:, column] = self.links[-1][column] = 0

    def regroup(self, counts: Floats) -> None:
        """Bring the tree up to date, given the counts of frequent words: words x topics."""
        subjects = np.flatnonzero(self._subjects)
        points = _places(counts[:, subjects], self._together[np.ix_(subjects, subjects)])
        members, links = subjects, []
        for old in reversed(self.links):
            groups = _grouped(points, main_parents(old)[members], old.shape[1])
            centres = _unit(_centres(points, groups, old.shape[1]))
            nearness = points @ centres.T
            own = nearness[np.arange(len(points)), groups][:, None]
            weights = np.exp(_LINK_SHARPNESS * np.minimum(nearness - own, -1e-6))
            weights[np.arange(len(points)), groups] = 1
            links.append(np.zeros_like(old))
            links[-1][members] = weights / weights.sum(axis=1, keepdims=True)
            points, members = centres, np.arange(len(centres))
        self.links = links[::-1]

    def save(self) -> Saved:
        return {"together": self._together} | {str(n): each for n, each in enumerate(self.links)}

    def load(self, saved: Saved) -> None:
        """Take up a saved tree, which may have fewer topics."""
        known = len(saved["together"])
        self._together[:known, :known] = saved["together"]
        for level, links in enumerate(self.links):
            links[: len(saved[str(level)])] = saved[str(level)]


def main_parents(links: Doubles) -> Longs:
    return np.where(links.any(axis=1), links.argmax(axis=1), -1)


def _places(counts: Floats, together: Floats) -> Doubles:
    """Each topic as a unit vector of how much more than usual it has in common with each other."""
    roots = np.sqrt(counts / (counts.sum(axis=0) + np.float32(1e-9)))
    ties = _above_chance(roots.T @ roots) + _above_chance(together)
    np.fill_diagonal(ties, ties.max(axis=1))
    return _unit(ties)


def _above_chance(shared: Floats) -> Doubles:
    """Noise is faint beside real ties, so it is not scaled up: only chance is taken away."""
    sizes = np.sqrt(shared.diagonal().astype(np.float64)) + 1e-9
    cosines = shared / np.outer(sizes, sizes)
    np.fill_diagonal(cosines, 0)
    sums = cosines.sum(axis=1)
    excess = np.maximum(cosines - np.outer(sums, sums) / (sums.sum() + 1e-9), 0)
    return np.asarray(excess)


def _grouped(points: Doubles, present: Longs, groups: int) -> Longs:
    """The present groups refined or, if clearly tighter, fresh ones under the same numbers."""
    from scipy.cluster.hierarchy import cut_tree, ward  # slow to import
    from scipy.optimize import linear_sum_assignment

    squares = np.maximum(2 - 2 * points @ points.T, 0)[np.triu_indices(len(points), 1)]
    fresh, scatter = _refined(points, cut_tree(ward(np.sqrt(squares)), [groups]).ravel(), groups)
    if len(np.unique(present[present >= 0])) == groups:
        kept, kept_scatter = _refined(points, present, groups)
        if scatter >= _CLEARLY_BETTER * kept_scatter:
            return kept
    overlap = np.zeros((groups, groups + 1))  # the last column is for those that had no parent
    np.add.at(overlap, (fresh, present), 1)
    return np.asarray(linear_sum_assignment(overlap[:, :groups], maximize=True)[1][fresh])


def _refined(points: Doubles, labels: Longs, groups: int) -> tuple[Longs, float]:
    """A few steps of k-means that leave no group empty, and the scatter within the groups."""
    for _ in range(_REFINEMENTS):
        nearest = (points @ _unit(_centres(points, labels, groups)).T).argmax(axis=1)
        if len(np.unique(nearest)) < groups:
            labels = np.where(labels < 0, nearest, labels)
            break
        labels = nearest
    return labels, float(np.square(points - _centres(points, labels, groups)[labels]).sum())


def _centres(points: Doubles, labels: Longs, groups: int) -> Doubles:
    members = (labels == np.arange(groups)[:, None]).astype(np.float64)
    return np.asarray(members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1))


def _unit(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))
