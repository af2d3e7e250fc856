"""The rule that bounds a long-running service's history.

The newest `full_slices` slices keep their own word counts. Older ones are merged eight at a time
into spans; when there are more than `full_slices / 8` spans of one size, the oldest eight are
merged in turn. So word counts take room that grows with the logarithm of the service's age.
"""

from topictide.storage.recorder import Recorder

Span = tuple[int, int]  # its first and its last slice
_MERGED = 8


def coarsen(
    recorder: Recorder, levels: list[list[Span]], after: int, full_slices: int
) -> list[list[Span]]:
    """Merge what is due among the slices later than `after`; return the spans, finest first."""
    merged_until = max([after, *(spans[-1][1] for spans in levels if spans)])
    levels = [[(start, start) for start in recorder.slices_after(merged_until)], *map(list, levels)]
    for level, spans in enumerate(levels):
        while len(spans) - _MERGED >= (full_slices // _MERGED if level else full_slices):
            if level + 1 == len(levels):
                levels.append([])
            span = spans[0][0], spans[_MERGED - 1][1]
            recorder.merge_words(*span)
            levels[level + 1].append(span)
            del spans[:_MERGED]
    return levels[1:]
